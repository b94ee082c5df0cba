// Prints words backwards, with a category, a block and a call that ThinLTO inlines from another file.
#import "mirror.h"

int main(void) {
  @autoreleasepool {
    for (NSString *word in @[ @"abcd", @"thinweld" ]) puts(describe(word).UTF8String);
  }
}
