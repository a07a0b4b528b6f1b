// Calls the C interface, and prints its largest tenant and an error.

use std::ffi::{c_void, CStr};
use std::os::raw::c_char;
use std::ptr::null;

#[repr(C)]
struct Query {
    size: usize,
    limit: usize,
    metric: *const c_char,
    label: *const u8,
}

#[repr(C)]
struct Row {
    name: *const c_char,
    value: f64,
}

#[link(name = "jeheap")]
extern "C" {
    fn jeheap_label(key: *const u8, value: *const u8) -> u32;
    fn jeheap_labels_apply(labels: u32) -> u32;
    fn jeheap_snapshot() -> *mut c_void;
    fn jeheap_load(path: *const u8) -> *mut c_void;
    fn jeheap_top(profile: *const c_void, query: *const Query) -> *mut c_void;
    fn jeheap_rows_at(rows: *const c_void, index: usize) -> *const Row;
    fn jeheap_last_error() -> *const c_char;
}

fn main() {
    unsafe {
        let outer = jeheap_label(b"tenant\0".as_ptr(), b"acme\0".as_ptr());
        let kept = vec![1u8; 64 << 20];
        jeheap_labels_apply(outer);

        let query = Query { size: std::mem::size_of::<Query>(), limit: 0, metric: null(), label: b"tenant\0".as_ptr() };
        let row = &*jeheap_rows_at(jeheap_top(jeheap_snapshot(), &query), 0);
        println!("{} {:.0}", CStr::from_ptr(row.name).to_string_lossy(), row.value / 1048576.0);
        assert!(jeheap_load(b"absent.heap\0".as_ptr()).is_null() && kept[0] == 1);
        println!("None {}", CStr::from_ptr(jeheap_last_error()).to_string_lossy());
    }
}
