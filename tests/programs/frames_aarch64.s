// Functions that call their first argument, each with another kind of frame description, as in frames_x86_64.s.
.macro function name
  .globl \name
  .type \name, %function
\name:
  .cfi_startproc
.endm

.macro push_record
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
.endm

.macro call_and_return
  blr x0
  ldp x29, x30, [sp], 16
  ret
  .cfi_endproc
.endm

.text
// It keeps no frame pointer, and signs its return address where the processor can.
function frame_by_offset
  hint 25
  .cfi_negate_ra_state
  sub sp, sp, 4016
  .cfi_def_cfa_offset 4016
  str x30, [sp, 4008]
  .cfi_offset x30, -8
  blr x0
  ldr x30, [sp, 4008]
  add sp, sp, 4016
  hint 29
  ret
  .cfi_endproc

function frame_by_pointer
  push_record
  mov x29, sp
  .cfi_def_cfa_register x29
  sub sp, sp, x1
  blr x0
  mov sp, x29
  ldp x29, x30, [sp], 16
  ret
  .cfi_endproc

function frame_after_early_return
  push_record
  mov x29, 0
  b 1f
  .cfi_remember_state
  .skip 400
  .cfi_restore x29
  .skip 4000
  .cfi_def_cfa_offset 800
  .skip 280000
  .cfi_undefined x30
  ret
1:
  .cfi_restore_state
  call_and_return

function frame_by_expression
  mov x2, sp
  str x2, [sp, -16]!
  stp x29, x30, [sp, -16]!
  .cfi_escape 0x0f, 3, 0x8f, 16, 0x06  // DW_CFA_def_cfa_expression: DW_OP_breg31 16, DW_OP_deref
  .cfi_offset x30, -24
  blr x0
  ldp x29, x30, [sp], 32
  ret
  .cfi_endproc

function frame_by_signed_factors
  stp x29, x30, [sp, -16]!
  .cfi_escape 0x12, 31, 0x7e  // DW_CFA_def_cfa_sf: sp, -2 times -8
  .cfi_escape 0x11, 29, 2     // DW_CFA_offset_extended_sf: x29, 2 times -8
  .cfi_escape 0x11, 30, 1
  .cfi_register x19, x20
  .cfi_same_value x21
  mov x29, 0
  call_and_return

// It has no description, as generated code has none, and its frame goes on past its record.
  .globl frame_undescribed
frame_undescribed:
  stp x29, x30, [sp, -96]!
  mov x29, sp
  blr x0
  ldp x29, x30, [sp], 96
  ret

// A walk must stop at each of these two, and not go on by guessing.
function frame_that_is_outermost
  push_record
  .cfi_undefined x30
  call_and_return

function frame_with_unknown_opcode
  push_record
  .cfi_escape 0x1d, 0, 0, 0, 0, 0, 0, 0, 0  // DW_CFA_MIPS_advance_loc8
  call_and_return

.section .note.GNU-stack, "", %progbits
