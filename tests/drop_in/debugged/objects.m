#include "stop.h"
#import <Foundation/Foundation.h>

@interface Counter : NSObject
@property(nonatomic) int count;
@property(nonatomic, strong) Counter *next;
@end

@implementation Counter
- (int)add:(int)amount times:(short)times {
  int before = self.count;
  self.count = before + amount * times;
  STOP();
  return before;
}
@end

int use_objects(int seed) {
  Counter *counter = [Counter new];
  counter.next = [Counter new];
  int first = [counter add:seed times:3];
  int (^twice)(int) = ^(int number) {
    int doubled = number * 2;
    STOP();
    return doubled + [counter.next add:seed times:-1];
  };
  return twice(first + 4) + counter.count;
}
