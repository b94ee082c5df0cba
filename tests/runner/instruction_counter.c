// A plugin for qemu that counts the instructions executed from `main` on, libSystem's included, in a single thread.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

// Debian's qemu has plugins, but no package has their header. This is what we use of version 1 of that interface.
typedef uint64_t Plugin;
typedef struct Block Block;
enum { ADD_TO_COUNTER = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(Plugin, void (*)(Plugin, Block *));
void qemu_plugin_register_vcpu_tb_exec_inline(Block *, int operation, void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_syscall_ret_cb(Plugin, void (*)(Plugin, unsigned, int64_t, int64_t));
void qemu_plugin_register_atexit_cb(Plugin, void (*)(Plugin, void *), void *);
size_t qemu_plugin_tb_n_insns(const Block *);
int qemu_plugin_version = 1;

static uint64_t count;

static void on_translation(Plugin plugin, Block *block) {
  qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_TO_COUNTER, &count, qemu_plugin_tb_n_insns(block));
}

// The loader calls getppid just before `main`, and programs cannot call it.
static void on_system_call(Plugin plugin, unsigned processor, int64_t number, int64_t result) {
  enum { ARM64_GETPPID = 173 };
  if (number == ARM64_GETPPID) count = 0;
}

static void on_end(Plugin plugin, void *unused) { dprintf(STDOUT_FILENO, "instructions: %lu\n", count); }

int qemu_plugin_install(Plugin plugin, const void *information, int argument_count, char **arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_system_call);
  qemu_plugin_register_atexit_cb(plugin, on_end, nullptr);
  return 0;
}
