// Parses random JSON into a tree and on demand, and prints it again.
#include "driver.h"

#include <simdjson.h>
#include <string>

using namespace simdjson;

static void generate(std::string &text, int depth) {
  static const char *const pieces[] = {"abc", "\\n", "\\\"", "\\u00e9", "\xe2\x82\xac", " a run of plain text "};
  switch (uint32_t kind = next_random() % (depth ? 7 : 4)) {
  case 0: text += std::to_string(next_random()); break;
  case 1: text += "-0." + std::to_string(next_random()) + "e12"; break;
  case 2: text += next_random() % 2 ? "true" : " null\n"; break;
  case 3:
    text += '"';
    for (int count = next_random() % 8; count--;)
      text += pieces[next_random() % 6];
    text += '"';
    break;
  default:
    text += kind == 4 ? '[' : '{';
    for (int count = next_random() % 9; count--; text += count ? "," : "") {
      text += kind == 4 ? "" : "\"key" + std::to_string(count) + "\": ";
      generate(text, depth - 1);
    }
    text += kind == 4 ? ']' : '}';
  }
}

static uint64_t weigh(ondemand::value value) {
  uint64_t weight = 1;
  switch (value.type()) {
  case ondemand::json_type::array:
    for (auto element : value.get_array())
      weight += weigh(element.value());
    return weight;
  case ondemand::json_type::object:
    for (auto field : value.get_object()) {
      weight += field.unescaped_key().value().size();
      weight += weigh(field.value());
    }
    return weight;
  case ondemand::json_type::number: return int64_t(double(value.get_double()));
  case ondemand::json_type::string: return value.get_string().value().size();
  default: return weight;
  }
}

int main(int argc, char **argv) {
  std::string text = "[";
  for (; text.size() < 1 << 20; text += ',')
    generate(text, 5);
  padded_string padded(text + "0]");
  dom::parser parser;
  ondemand::parser lazy_parser;
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    for (int repeat = 0; repeat < 8; repeat++) {
      ondemand::document document = lazy_parser.iterate(padded);
      uint64_t figures[] = {weigh(document.get_value()), parser.parse(padded).get_array().size()};
      absorb(figures, sizeof figures);
    }
    std::string printed = minify(parser.parse(padded).value());
    absorb(printed.data() + round * 1000 % 100000, 1000);
  }
  return print_checksum();
}
