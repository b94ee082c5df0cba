// The parts of the Mach-O format that the loader reads.
#pragma once

#include <stdint.h>

enum { MH_MAGIC_64 = 0xfeedfacf, MH_EXECUTE = 2, MH_DYLIB = 6, MH_BUNDLE = 8 };
enum { MH_DYLDLINK = 0x4, MH_WEAK_DEFINES = 0x8000, MH_PIE = 0x200000, MH_HAS_TLV_DESCRIPTORS = 0x800000 };

enum : uint32_t {
  LC_REQ_DYLD = 0x80000000,
  LC_SYMTAB = 0x2,
  LC_DYSYMTAB = 0xb,
  LC_LOAD_DYLIB = 0xc,
  LC_ID_DYLIB = 0xd,
  LC_LOAD_DYLINKER = 0xe,
  LC_LOAD_WEAK_DYLIB = 0x18 | LC_REQ_DYLD,
  LC_SEGMENT_64 = 0x19,
  LC_UUID = 0x1b,
  LC_RPATH = 0x1c | LC_REQ_DYLD,
  LC_CODE_SIGNATURE = 0x1d,
  LC_REEXPORT_DYLIB = 0x1f | LC_REQ_DYLD,
  LC_DYLD_INFO_ONLY = 0x22 | LC_REQ_DYLD,
  LC_LOAD_UPWARD_DYLIB = 0x23 | LC_REQ_DYLD,
  LC_VERSION_MIN_MACOSX = 0x24,
  LC_FUNCTION_STARTS = 0x26,
  LC_MAIN = 0x28 | LC_REQ_DYLD,
  LC_DATA_IN_CODE = 0x29,
  LC_BUILD_VERSION = 0x32,
  LC_DYLD_EXPORTS_TRIE = 0x33 | LC_REQ_DYLD,
  LC_DYLD_CHAINED_FIXUPS = 0x34 | LC_REQ_DYLD,
};

enum { SG_READ_ONLY = 0x10, PLATFORM_MACOS = 1 };

enum {
  S_ZEROFILL = 0x1,
  S_MOD_INIT_FUNC_POINTERS = 0x9,
  S_MOD_TERM_FUNC_POINTERS = 0xa,
  S_THREAD_LOCAL_REGULAR = 0x11,
  S_THREAD_LOCAL_ZEROFILL = 0x12,
  S_THREAD_LOCAL_VARIABLES = 0x13,
  S_INIT_FUNC_OFFSETS = 0x16,
};

// Library ordinals that name no library.
enum { ORDINAL_SELF = 0, ORDINAL_EXECUTABLE = -1, ORDINAL_FLAT = -2, ORDINAL_WEAK = -3 };

typedef struct {
  uint32_t magic, cpu_type, cpu_subtype, file_type, command_count, commands_size, flags, reserved;
} Header;

typedef struct {
  uint32_t kind, size;
} LoadCommand;

typedef struct {
  char name[16], segment_name[16];
  uint64_t address, size;
  uint32_t offset, alignment, relocations, relocation_count;
  uint8_t type, attributes[3];
  uint32_t reserved[3];
} Section;

typedef struct {
  LoadCommand command;
  char name[16];
  uint64_t address, size, offset, file_size;
  uint32_t maximum_protection, protection, section_count, flags;
  Section sections[];
} Segment;

// A command that starts with the offset of a string: a library, a search path or the dynamic linker.
typedef struct {
  LoadCommand command;
  uint32_t name;
} NamingCommand;

// Where a table of __LINKEDIT is. The symbol tables give a count of entries instead of a size.
typedef struct {
  uint32_t offset, size;
} Extent;

typedef struct {
  LoadCommand command;
  Extent extents[];
} TableCommand;

typedef struct {
  LoadCommand command;
  uint64_t entry_offset, stack_size;
} MainCommand;

typedef struct {
  uint32_t name;
  uint8_t type, section;
  uint16_t description;
  uint64_t address;
} Symbol;
