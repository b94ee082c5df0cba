// Reorders, simplifies, encodes and decodes a mesh of rough terrain.
#include "driver.h"

#include <meshoptimizer.h>
#include <vector>

struct Vertex { float x, y, z, shade; };

int main(int argc, char **argv) {
  const unsigned side = 128;
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    std::vector<Vertex> vertices;
    std::vector<unsigned> indices;
    for (unsigned at = 0; at < side * side; at++) {
      vertices.push_back({float(at % side), float(at / side), float(next_random() % 64) / 32, float(at % 7)});
      if (at % side + 1 < side && at / side + 1 < side)
        indices.insert(indices.end(), {at, at + 1, at + side, at + 1, at + side + 1, at + side});
    }
    size_t count = indices.size(), points = vertices.size(), stride = sizeof(Vertex);
    meshopt_optimizeVertexCache(indices.data(), indices.data(), count, points);
    meshopt_optimizeOverdraw(indices.data(), indices.data(), count, &vertices[0].x, points, stride, 1.05f);
    meshopt_optimizeVertexFetch(vertices.data(), indices.data(), count, vertices.data(), points, stride);

    std::vector<unsigned> other(count);
    size_t kept = meshopt_simplify(other.data(), indices.data(), count, &vertices[0].x, points, stride, count / 4, 0.1f, 0, nullptr);
    absorb(other.data(), kept * sizeof(unsigned));

    std::vector<unsigned char> packed_indices(meshopt_encodeIndexBufferBound(count, points));
    std::vector<unsigned char> packed_vertices(meshopt_encodeVertexBufferBound(points, stride));
    packed_indices.resize(meshopt_encodeIndexBuffer(packed_indices.data(), packed_indices.size(), indices.data(), count));
    packed_vertices.resize(meshopt_encodeVertexBuffer(packed_vertices.data(), packed_vertices.size(), vertices.data(), points, stride));
    for (int repeat = 0; repeat < 20; repeat++) {
      require(!meshopt_decodeIndexBuffer(other.data(), count, 4, packed_indices.data(), packed_indices.size()), "indices decode");
      require(!meshopt_decodeVertexBuffer(vertices.data(), points, stride, packed_vertices.data(), packed_vertices.size()), "vertices decode");
    }
    absorb(other.data(), 4096);
    absorb(vertices.data(), 4096);
  }
  return print_checksum();
}
