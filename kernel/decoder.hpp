// Ids to bytes, for decoder chains that treat each token on its own and then join them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "vocabulary.hpp"

namespace lodestar {

// What happens to one token's string, in this order.
struct TokenRule {
    // If set, a token loses this prefix or else gains a space.
    std::optional<std::string> continuation;
    bool always_spaced = false;
    std::vector<std::pair<std::string, std::string>> replacements;  // of text that is not empty
};

struct DecoderOptions {
    TokenRule first, later;
    bool byte_level = false, byte_fallback = false;  // at most one; after the rule
    std::string stripped;                            // from the start of the whole text,
    size_t strip_count = 0;                          // at most this many times
};

class Decoder {
public:
    // `added` gives strings that go before the vocabulary's.
    Decoder(std::shared_ptr<const Vocabulary> vocabulary,
            std::unordered_map<u32, std::string> added, std::span<const u32> special_ids,
            DecoderOptions options);

    // Works out what an id adds, the first time that it is met: a text uses few of a vocabulary's.
    // The calls below take only ids that are prepared. They may run beside this one, but two
    // threads may not prepare at once.
    void prepare(u32 id) {
        if (!entry(id).flags) [[unlikely]]
            enter(id);
    }

    // The text, which under ByteLevel may be invalid UTF-8; nothing if an unknown id is in the way.
    std::optional<string_view> decode(std::span<const u32> ids, bool skip_special,
                                      bool skip_unknown, Bytes& out) const;

    struct Addition {
        string_view bytes;
        bool is_byte;  // whether it is a byte piece of ByteFallback
    };

    // What one id adds to a text; nothing if it is unknown or skipped. It may lie in `spare`.
    std::optional<Addition> addition(u32 id, bool is_first, bool skip_special,
                                     std::string& spare) const;
    const DecoderOptions& options() const { return options_; }

private:
    enum Flag : u8 { kUnknown = 1, kSpecial = 2, kLong = 4, kByte = 8, kPrepared = 16 };

    // A short token's bytes, or for a long one the address of its string in `long_tokens_`.
    struct Entry {
        char bytes[14];
        u8 size, flags;
    };

    void enter(u32 id);
    std::optional<string_view> string_of(u32 id) const;
    u8 render(string_view token, const TokenRule& rule, std::string& out) const;
    const Entry& entry(u32 id) const { return entries_[std::min<size_t>(id, entries_.size() - 1)]; }

    std::shared_ptr<const Vocabulary> vocabulary_;
    std::unordered_map<u32, std::string> added_;
    std::unordered_set<u32> special_ids_;
    DecoderOptions options_;
    Table<Entry> entries_;  // the last stands for every id past the largest
    std::deque<std::string> long_tokens_;
};

}  // namespace lodestar
