# Functions that call their first argument, each with another kind of frame description. Compilers emit few of these.
.macro function name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.text
function frame_by_offset
  sub $4008, %rsp
  .cfi_def_cfa_offset 4016
  call *%rdi
  add $4008, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc

function frame_by_pointer
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub %rsi, %rsp
  call *%rdi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc

# The call is after an early return, and far enough in to need each size of advance.
function frame_after_early_return
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  xor %ebp, %ebp
  jmp 1f
  .cfi_remember_state
  .skip 100, 0x90
  .cfi_restore %rbp
  .skip 1000, 0x90
  .cfi_def_cfa_offset 800
  .skip 70000, 0x90
  .cfi_undefined %rip
  ret
1:
  .cfi_restore_state
  call *%rdi
  pop %rbp
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc

# The caller's stack pointer is stored in the frame, as where a function realigns its stack.
function frame_by_expression
  lea 8(%rsp), %rax
  sub $24, %rsp
  mov %rax, 8(%rsp)
  .cfi_escape 0x0f, 3, 0x77, 8, 0x06  # DW_CFA_def_cfa_expression: DW_OP_breg7 8, DW_OP_deref
  call *%rdi
  add $24, %rsp
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc

function frame_by_signed_factors
  push %rbp
  .cfi_escape 0x12, 7, 0x7e  # DW_CFA_def_cfa_sf: rsp, -2 times -8
  .cfi_escape 0x11, 6, 2     # DW_CFA_offset_extended_sf: rbp, 2 times -8
  .cfi_escape 0x2e, 16       # DW_CFA_GNU_args_size
  .cfi_register %r12, %r13
  .cfi_same_value %rbx
  xor %ebp, %ebp
  call *%rdi
  pop %rbp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc

# It has no description, as generated code has none.
  .globl frame_undescribed
frame_undescribed:
  push %rbp
  mov %rsp, %rbp
  sub $96, %rsp
  call *%rdi
  leave
  ret

# A walk must stop at each of these two, and not go on by guessing.
function frame_that_is_outermost
  push %rax
  .cfi_def_cfa_offset 16
  .cfi_undefined %rip
  call *%rdi
  pop %rcx
  ret
  .cfi_endproc

function frame_with_unknown_opcode
  push %rax
  .cfi_def_cfa_offset 16
  .cfi_escape 0x2d  # DW_CFA_GNU_window_save, which is SPARC's
  call *%rdi
  pop %rcx
  ret
  .cfi_endproc

.section .note.GNU-stack, "", @progbits
