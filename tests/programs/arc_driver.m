// Builds, searches and rebuilds trees of objects through properties, weak references, blocks and pools.
#include "driver.h"

#import <Foundation/Foundation.h>

@interface Node : NSObject
@property(nonatomic) uint32_t key;
@property(nonatomic, strong) Node *left, *right;
@property(nonatomic, weak) Node *parent;
@end

@implementation Node
+ (instancetype)nodeWithKey:(uint32_t)key {
  Node *node = [self new];
  node.key = key;
  return node;
}

- (Node *)childTowards:(uint32_t)key {
  return key < self.key ? self.left : self.right;
}

- (void)visit:(void (^)(Node *))visitor {
  [self.left visit:visitor];
  visitor(self);
  [self.right visit:visitor];
}
@end

static Node *nearest(Node *root, uint32_t key) {
  Node *node = root;
  for (Node *next; node.key != key && (next = [node childTowards:key]);)
    node = next;
  return node;
}

static void insert(Node *root, uint32_t key) {
  Node *parent = nearest(root, key), *node = [Node nodeWithKey:key];
  if (key < parent.key)
    parent.left = node;
  else if (key > parent.key)
    parent.right = node;
  if (key % 16 == 0)
    node.parent = parent;
}

int main(int argc, char **argv) {
  for (int round = 0; round < workload_scale(argc, argv); round++) @autoreleasepool {
    Node *root = [Node nodeWithKey:1 << 15];
    for (int count = 0; count < 2000; count++)
      insert(root, next_random() % (1 << 16));
    __block uint64_t sum = 0;
    for (int repeat = 0; repeat < 10; repeat++) @autoreleasepool {
      [root visit:^(Node *node) { sum = sum * 3 + nearest(root, node.key ^ repeat).key + node.parent.key; }];
    }
    absorb(&sum, sizeof sum);
  }
  return print_checksum();
}
