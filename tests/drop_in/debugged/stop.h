// `STOP()` writes a core file of the program as it is there, and changes no register.
#ifdef __x86_64__
#define STOP() __asm__ volatile("call _stop_here" ::: "memory", "cc")
#else
#define STOP() __asm__ volatile("str x30, [sp, #-16]!\n bl _stop_here\n ldr x30, [sp], #16" ::: "memory", "cc")
#endif
