// What the trainers need of the encoder: text cut into the words that a model would see.
#pragma once

#include <functional>
#include <span>
#include <string_view>

namespace lodestar {

class WordSource {
public:
    using Take = std::function<void(std::span<const std::string_view>)>;

    virtual ~WordSource() = default;

    // Normalizes and pre-tokenizes each document, which is valid UTF-8, and hands the words to
    // `take` in batches. A word is valid only during that call. Safe to call from many threads.
    virtual void cut(std::span<const std::string_view> documents, const Take& take) const = 0;

    // True when the last step is ByteLevel: words then come as raw bytes, not in its alphabet.
    virtual bool raw_bytes() const = 0;
};

}  // namespace lodestar
