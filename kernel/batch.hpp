// Many texts to one row of ids, on several threads.
#pragma once

#include "encoder.hpp"

namespace lodestar {

struct FlatIds {
    Ids ids;
    Buffer<std::int64_t> bounds;  // text i has ids[bounds[i]..bounds[i + 1])
};

FlatIds encode_batch(const Encoder& encoder, const Batch& batch, size_t threads);

}  // namespace lodestar
