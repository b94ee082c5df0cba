// Equal constant strings are one object, and files share their references to selectors and classes.
//# stdout: 1 1 0 0
//# inspect[thinweld]: llvm-objdump --section-headers
//# contains[thinweld]: __cfstring 00000080
//# contains[thinweld]: __objc_classrefs 00000008
//# contains[thinweld]: __objc_selrefs 00000008
//# only: thinweld
#import <Foundation/Foundation.h>
const void *other(int which);
int main(void) {
  const void *volatile strings[] = {(__bridge void *)@"plain", (__bridge void *)@"wïde", (__bridge void *)@"plaid",
                                    (__bridge void *)@"wïdth"};
  printf("%d %d %d %d\n", strings[0] == other(0), strings[1] == other(1), strings[2] == other(0), strings[3] == other(1));
  return ![NSString string];
}
//--- other.m
#import <Foundation/Foundation.h>
const void *other(int which) { return [NSString string] && which ? (__bridge void *)@"wïde" : (__bridge void *)@"plain"; }
