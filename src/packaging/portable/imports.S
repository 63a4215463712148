/*
 * The stubs of imports.c. bundle.py writes imports.inc, with a line `import NAME, LIBRARY` for each.
 *
 * A stub puts the address of its record into a scratch register, and jumps to where that points.
 * At first that is `bind`, which keeps the registers that hold arguments around ckpt_import_bind.
 */
	.text

#if defined(__x86_64__)

.macro jump record
	lea	\record(%rip), %r11
	jmp	*(%r11)
.endm

bind:
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax
	push	%\register
	.endr
	sub	$128, %rsp
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movups	%xmm\n, 16 * \n(%rsp)
	.endr
	mov	%r11, %rdi
	call	ckpt_import_bind
	mov	%rax, %r11
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movups	16 * \n(%rsp), %xmm\n
	.endr
	add	$128, %rsp
	.irp register, rax, r9, r8, rcx, rdx, rsi, rdi
	pop	%\register
	.endr
	jmp	*%r11

#elif defined(__aarch64__)

.macro jump record
	adrp	x16, \record
	add	x16, x16, :lo12:\record
	ldar	x17, [x16]
	br	x17
.endm

.macro each_argument move
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	\move	q\n, [sp, 16 * \n]
	\move	x\n, [sp, 128 + 8 * \n]
	.endr
	\move	x8, [sp, 192]
	\move	x30, [sp, 200]
.endm

bind:
	sub	sp, sp, 208
	each_argument str
	mov	x0, x16
	bl	ckpt_import_bind
	mov	x17, x0
	each_argument ldr
	add	sp, sp, 208
	br	x17

#else
#error "the portable build is for x86-64 and Arm"
#endif

.macro import name, library
	.text
	.globl	\name
	.hidden	\name
	.type	\name, %function
\name:
	jump	.Lrecord_\name
	.data
	.balign	8
.Lrecord_\name:
	.quad	bind, 1f, 2f
	.section .rodata
1:	.asciz	"\library"
2:	.asciz	"\name"
.endm

#include "imports.inc"

	.section .note.GNU-stack, "", %progbits
