mod store {
    pub struct Index<T>(pub Vec<T>);

    impl<T> Index<T> {
        #[inline(never)]
        pub fn build(count: usize) -> Box<Index<T>> {
            Box::new(Index(Vec::with_capacity(count)))
        }
    }
}

fn main() {
    let index = store::Index::<u64>::build(std::env::args().count() << 20);
    println!("{:p}", index.0.as_ptr());
    std::mem::forget(index);
}
