#import <Foundation/Foundation.h>

@interface NSString (Mirror)
- (NSString *)mirrored;
@end

NSString *describe(NSString *word);
