// Runs JavaScript that uses closures, classes, generators, strings, patterns, maps, typed arrays and JSON.
#include "driver.h"

#include <quickjs.h>

static const char script[] =
    "(() => {"
    "  class Tree {"
    "    constructor(depth) { this.parts = depth ? [new Tree(depth - 1), new Tree(depth - 1)] : []; }"
    "    get size() { return this.parts.reduce((sum, part) => sum + part.size, 1); }"
    "  }"
    "  function* steps(count) { for (let index = 0; index < count; index++) yield index * 7919 % 1009 * 1.5; }"
    "  const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);"
    "  const numbers = [...steps(8000)].sort((left, right) => left - right), counts = new Map();"
    "  for (const number of numbers) {"
    "    const key = `item ${number | 0}`.replace(/(\\d)(\\d)$/, '$2_$1');"
    "    counts.set(key, (counts.get(key) ?? 0) + 1);"
    "  }"
    "  const sieve = new Uint8Array(60000);"
    "  let primes = 0;"
    "  for (let n = 2; n < sieve.length; n++)"
    "    if (!sieve[n]) { primes++; for (let multiple = n * n; multiple < sieve.length; multiple += n) sieve[multiple] = 1; }"
    "  const copy = JSON.parse(JSON.stringify([...counts].map(([key, count]) => ({key, count}))));"
    "  return [new Tree(11).size, fibonacci(23), primes, copy.length, copy[500].key].join();"
    "})()";

int main(int argc, char **argv) {
  JSContext *context = JS_NewContext(JS_NewRuntime());
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    JSValue result = JS_Eval(context, script, sizeof script - 1, "script", JS_EVAL_TYPE_GLOBAL);
    require(!JS_IsException(result), "the script runs");
    size_t length;
    const char *text = JS_ToCStringLen(context, &length, result);
    absorb(text, length);
    JS_FreeCString(context, text);
    JS_FreeValue(context, result);
  }
  return print_checksum();
}
