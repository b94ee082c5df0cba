// Writes `core.N` at each stop, and a line of `stops` with the image's slide and the addresses of the running code.
#include <mach-o/loader.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// `stop_here` lays the registers out as a core file has them.
#ifdef __x86_64__
enum { FRAME = 6, STACK = 7, COUNTER = 16, WORDS = 21, FLAVOUR = 4 };
__asm__(".intel_syntax\n.globl _stop_here\n_stop_here: sub rsp, 176\n"
        ".set Lat, 0\n.irp r, rax, rbx, rcx, rdx, rdi, rsi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "mov [rsp + Lat], \\r\n.set Lat, Lat + 8\n.endr\n"
        "mov rbx, rsp\n sub rsp, 512\n and rsp, -16\n fxsave [rsp]\n mov rdi, rbx\n call _write_core\n"
        "fxrstor [rsp]\n mov rsp, rbx\n"
        ".set Lat, 0\n.irp r, rax, rbx, rcx, rdx, rdi, rsi, rbp, r8, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "mov \\r, [rsp + Lat]\n.set Lat, Lat + 8\n.endr\n"
        "add rsp, 176\n ret\n.att_syntax");
#else
enum { FRAME = 29, LINK = 30, STACK = 31, COUNTER = 32, WORDS = 34, FLAVOUR = 6 };
#define EACH(access)                                                                                               \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, " \
  "28, 29, 30\n" access " x\\n, [sp, #8 * \\n]\n" access " q\\n, [sp, #272 + 16 * \\n]\n.endr\n" access " q31, [sp, #768]\n"
__asm__(".p2align 2\n.globl _stop_here\n_stop_here: sub sp, sp, #800\n" EACH("str") "mov x0, sp\n bl _write_core\n" EACH(
    "ldr") "add sp, sp, #800\n ret");
#endif

extern const struct mach_header_64 _mh_execute_header;

void write_core(uint64_t *saved) {
  static int count;
  uint64_t registers[WORDS] = {0};
  memcpy(registers, saved, 8 * COUNTER);
#ifdef __x86_64__
  registers[COUNTER] = saved[22] - 5;
  registers[STACK] = (uint64_t)(saved + 23);
  enum { VECTOR_BYTES = 0 };
#else
  registers[COUNTER] = saved[LINK] - 8;
  registers[LINK] = saved[100];
  registers[STACK] = (uint64_t)(saved + 102);
  enum { VECTOR_BYTES = 528 };
#endif

  const struct mach_header_64 *image = &_mh_execute_header;
  const struct segment_command_64 *next = (const void *)(image + 1);
  struct segment_command_64 parts[8];
  uint64_t slide = (uint64_t)image - 0x100000000, part_count = 0;
  for (; next->cmd == LC_SEGMENT_64; next = (const void *)((const char *)next + next->cmdsize))
    if (next->nsects)
      parts[part_count++] = (struct segment_command_64){.vmaddr = next->vmaddr + slide, .vmsize = next->vmsize};

  FILE *list = fopen("stops", count ? "a" : "w");
  fprintf(list, "%llu %#llx", slide, registers[COUNTER] - slide);
  uint64_t *frame = (uint64_t *)registers[FRAME];
  for (; frame[1] - parts[0].vmaddr < parts[0].vmsize; frame = (uint64_t *)frame[0])
    fprintf(list, " %#llx", frame[1] - 1 - slide);
  fputc('\n', list);
  fclose(list);
  parts[part_count++] = (struct segment_command_64){.vmaddr = registers[STACK], .vmsize = (uint64_t)(frame + 2) - registers[STACK]};

  uint32_t thread[] = {LC_THREAD, 16 + sizeof registers + (VECTOR_BYTES ? 8 + VECTOR_BYTES : 0), FLAVOUR, 2 * WORDS};
  uint32_t vectors[] = {17, VECTOR_BYTES / 4}, size = part_count * sizeof *parts + thread[1];
  struct mach_header_64 header = {MH_MAGIC_64, image->cputype, image->cpusubtype & 0xff, MH_CORE, part_count + 1, size};
  for (uint64_t index = 0, offset = sizeof header + size; index < part_count; offset += parts[index++].vmsize) {
    struct segment_command_64 *part = &parts[index];
    part->cmd = LC_SEGMENT_64, part->cmdsize = sizeof *part, part->initprot = part->maxprot = 7;
    part->fileoff = offset, part->filesize = part->vmsize;
  }
  char name[32];
  snprintf(name, sizeof name, "core.%d", count++);
  FILE *core = fopen(name, "w");
  fwrite(&header, sizeof header, 1, core);
  fwrite(parts, sizeof *parts, part_count, core);
  fwrite(thread, sizeof thread, 1, core);
  fwrite(registers, sizeof registers, 1, core);
  fwrite(vectors, sizeof vectors, VECTOR_BYTES != 0, core);
  fwrite(saved + WORDS, 1, VECTOR_BYTES, core);
  for (uint64_t index = 0; index < part_count; index++)
    fwrite((void *)parts[index].vmaddr, 1, parts[index].vmsize, core);
  fclose(core);
}
