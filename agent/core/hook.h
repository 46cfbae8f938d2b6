/*
 * Hooks that leave no frame behind, so that the host's own stack traces stay as they are.
 *
 * In assembly, `HOOK handler, symbol` exports a stub under that name. It saves the arguments, calls the
 * handler, and jumps to the function that the handler returns. Hooked functions take no floating-point
 * arguments.
 */
#ifndef AGENT_CORE_HOOK_H
#define AGENT_CORE_HOOK_H

#ifdef __ASSEMBLER__
// clang-format off
.macro HOOK handler, symbol
    .section .rodata
1:  .asciz "\symbol"
    .section hook_table, "aw"
    .balign 8
2:  .quad 1b, \handler, 3f
    .text
    .globl \symbol
    .type \symbol, @function
\symbol:
3:  .cfi_startproc
    endbr64
    lea 2b(%rip), %r11
    jmp hook_trampoline
    .cfi_endproc
    .size \symbol, . - \symbol
.endm
// clang-format on
#else

#include <stdint.h>

/* As the trampoline leaves it on the stack. */
struct call {
    const void *arguments[6];
    uintptr_t rax;
    const void *caller;
};

typedef void *hook_handler(const struct call *call, const char *symbol);

struct hook {
    const char *symbol;
    hook_handler *handler;
    void *stub;
};

/* Every hook, gathered by the linker. */
extern const struct hook __start_hook_table[] __attribute__((visibility("hidden")));
extern const struct hook __stop_hook_table[] __attribute__((visibility("hidden")));

/* The caller's stack pointer, which with its address tells this call from all others under way. */
static inline uintptr_t call_stack_pointer(const struct call *call)
{
    return (uintptr_t)(call + 1);
}

#endif
#endif
