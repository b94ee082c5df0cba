#import "mirror.h"

@implementation NSString (Mirror)
- (NSString *)mirrored {
  NSMutableString *image = [NSMutableString string];
  NSStringEnumerationOptions backwards = NSStringEnumerationByComposedCharacterSequences | NSStringEnumerationReverse;
  [self enumerateSubstringsInRange:NSMakeRange(0, self.length)
                           options:backwards
                        usingBlock:^(NSString *letter, NSRange range, NSRange enclosing, BOOL *stop) {
                          [image appendString:letter];
                        }];
  return image;
}
@end

NSString *describe(NSString *word) { return [NSString stringWithFormat:@"%@ in a mirror is %@", word, word.mirrored]; }
