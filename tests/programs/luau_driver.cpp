// Compiles a script at each of Luau's optimisation levels and runs it. Errors travel as C++ exceptions.
#include "driver.h"

#include <Luau/Compiler.h>
#include <lua.h>
#include <lualib.h>
#include <string>

static const char script[] = {
#embed "workload.lua"
    , 0};

int main(int argc, char **argv) {
  for (int round = 0; round < workload_scale(argc, argv) * 3 / 2; round++) {
    std::string bytecode;
    for (int repeat = 0; repeat < 18; repeat++) {
      Luau::CompileOptions options;
      options.optimizationLevel = (round + repeat) % 3;
      options.debugLevel = repeat % 2 + 1;
      bytecode = Luau::compile(script, options);
      absorb(bytecode.data(), bytecode.size());
    }
    std::string rejected = Luau::compile("local x = (1 +\nreturn end");
    absorb(rejected.data(), rejected.size());

    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_setsafeenv(state, LUA_GLOBALSINDEX, true);
    require(luau_load(state, "workload", bytecode.data(), bytecode.size(), 0) == 0, "the script loads");
    lua_pushinteger(state, round);
    if (lua_pcall(state, 1, 1, 0) != 0) require(false, lua_tostring(state, -1));
    absorb(lua_tostring(state, -1), lua_objlen(state, -1));
    lua_close(state);
  }
  return print_checksum();
}
