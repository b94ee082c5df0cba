// Compiles, dumps, reloads and runs a script in fresh Lua states.
#include "driver.h"

#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

static const char script[] = {
#embed "workload.lua"
};

static char dumped[1 << 16];
static size_t dumped_size;

static int append(lua_State *state, const void *bytes, size_t size, void *context) {
  require(dumped_size + size <= sizeof dumped, "the dump fits");
  memcpy(dumped + dumped_size, bytes, size);
  dumped_size += size;
  return 0;
}

static void check(lua_State *state, int status) {
  if (status != LUA_OK) require(0, lua_tostring(state, -1));
}

int main(int argc, char **argv) {
  for (int round = 0; round < workload_scale(argc, argv) * 3 / 2; round++) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    if (round % 3 == 2) lua_gc(state, LUA_GCGEN, 0, 0);
    for (int repeat = 0; repeat < 20; repeat++) {
      check(state, luaL_loadbuffer(state, script, sizeof script, "workload"));
      dumped_size = 0;
      lua_dump(state, append, NULL, repeat & 1);
      lua_pop(state, 1);
    }
    absorb(dumped, dumped_size);
    check(state, luaL_loadbuffer(state, dumped, dumped_size, "workload"));
    lua_pushinteger(state, round);
    check(state, lua_pcall(state, 1, 1, 0));
    absorb(lua_tostring(state, -1), lua_rawlen(state, -1));
    lua_close(state);
  }
  return print_checksum();
}
