// A string is reversed through a block that captures the result, in Objective-C++ without an autorelease pool.
// With classic fixups lld binds the runtime lazily, and the first hand-off misses.
//# skip: lld classic
//# stderr: dcba
//# arc: alive=0
//# arc[O2]: missed=0
#import <Foundation/Foundation.h>

NSString *backwards(NSString *text) {
  NSMutableString *result = [NSMutableString stringWithCapacity:text.length];
  auto prepend = ^(NSString *letter, NSRange, NSRange, BOOL *) { [result appendString:letter]; };
  auto options = NSStringEnumerationByComposedCharacterSequences | NSStringEnumerationReverse;
  [text enumerateSubstringsInRange:NSMakeRange(0, text.length) options:options usingBlock:prepend];
  return result;
}

@interface Announcer : NSObject
@end

@implementation Announcer
- (void)announce { NSLog(@"%@", backwards(@"abcd")); }
@end

int main() { [[[Announcer alloc] init] announce]; }
