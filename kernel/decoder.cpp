#include "decoder.hpp"

#include <charconv>

#include "byte_alphabet.hpp"

namespace lodestar {
namespace {

void replace_all(std::string& text, const std::string& old, const std::string& image) {
    size_t found = text.find(old);
    if (found == std::string::npos) return;
    std::string result;
    size_t done = 0;
    for (; found != std::string::npos; found = text.find(old, done)) {
        result.append(text, done, found - done).append(image);
        done = found + old.size();
    }
    text = result.append(text, done);
}

// The oracle reads the two digits as Rust reads a number, which takes either case and a sign.
std::optional<char> byte_of(string_view token) {
    if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return std::nullopt;
    u8 byte = 0;
    const char* const end = token.data() + 5;
    const auto read = std::from_chars(token.data() + 3 + (token[3] == '+'), end, byte, 16);
    return read.ptr == end ? std::optional(char(byte)) : std::nullopt;
}

// A run of byte tokens that is not UTF-8 becomes one U+FFFD for every byte.
void close_byte_run(Bytes& out, size_t begin) {
    const size_t count = out.size() - begin;
    if (utf8::is_valid({out.begin() + begin, count})) return;
    out.resize(begin);
    for (size_t at = 0; at < count; ++at) out.append(string_view("\xEF\xBF\xBD"));
}

}  // namespace

Decoder::Decoder(std::shared_ptr<const Vocabulary> vocabulary,
                 std::unordered_map<u32, std::string> added, std::span<const u32> special_ids,
                 DecoderOptions options)
    : vocabulary_(std::move(vocabulary)),
      added_(std::move(added)),
      special_ids_(special_ids.begin(), special_ids.end()),
      options_(std::move(options)) {
    u32 bound = vocabulary_->id_bound();
    for (const auto& [id, text] : added_) bound = std::max(bound, id + 1);
    entries_ = Table<Entry>(size_t{bound} + 1);
    entries_[bound].flags = kUnknown;
}

void Decoder::enter(u32 id) {
    Entry& entry = entries_[id];
    const std::optional<string_view> token = string_of(id);
    entry.flags = (token ? kPrepared : kUnknown) | (special_ids_.contains(id) ? kSpecial : 0);
    if (!token) return;
    std::string text;
    entry.flags |= render(*token, options_.later, text);
    if (text.size() <= sizeof entry.bytes) {
        entry.size = u8(text.copy(entry.bytes, sizeof entry.bytes));
        return;
    }
    const std::string* const kept = &long_tokens_.emplace_back(std::move(text));
    std::memcpy(entry.bytes, &kept, sizeof kept);
    entry.flags |= kLong;
}

std::optional<string_view> Decoder::string_of(u32 id) const {
    if (const auto found = added_.find(id); found != added_.end()) return found->second;
    return vocabulary_->has(id) ? std::optional(vocabulary_->token(id)) : std::nullopt;
}

// Sets `out` to what a token adds to the text, and returns its flags.
u8 Decoder::render(string_view token, const TokenRule& rule, std::string& out) const {
    const bool continues = rule.continuation && token.starts_with(*rule.continuation);
    out.assign(rule.always_spaced || (rule.continuation && !continues) ? 1 : 0, ' ');
    out.append(token.substr(continues ? rule.continuation->size() : 0));
    for (const auto& [old, image] : rule.replacements) replace_all(out, old, image);

    if (thread_local Bytes bytes; options_.byte_level && byte_alphabet::read(out, bytes))
        out = view(bytes);
    const auto byte = options_.byte_fallback ? byte_of(out) : std::nullopt;
    if (byte) out = *byte;
    return byte ? kByte : 0;
}

std::optional<Decoder::Addition> Decoder::addition(u32 id, bool is_first, bool skip_special,
                                                   std::string& spare) const {
    const Entry& token = entry(id);
    if (token.flags & (kUnknown | (skip_special ? kSpecial : 0))) return std::nullopt;
    if (is_first) {
        const u8 flags = render(*string_of(id), options_.first, spare);
        return Addition{spare, bool(flags & kByte)};
    }
    if (token.flags & kLong) return Addition{*load<const std::string*>(token.bytes), false};
    return Addition{{token.bytes, token.size}, bool(token.flags & kByte)};
}

std::optional<string_view> Decoder::decode(std::span<const u32> ids, bool skip_special,
                                           bool skip_unknown, Bytes& out) const {
    constexpr size_t kNoRun = ~size_t{0};
    size_t byte_run = kNoRun;
    bool is_first = true;
    out.clear();
    out.room(4 * ids.size());
    for (size_t at = 0; at < ids.size();) {
        if (!is_first && byte_run == kNoRun) {
            const size_t stop = std::min(ids.size(), at + 256);
            char* end = out.room(256 * sizeof(Entry));
            for (const Entry* plain; at < stop && (plain = &entry(ids[at]))->flags == kPrepared;
                 ++at) {
                std::memcpy(end, plain, sizeof(Entry));
                end += plain->size;
            }
            out.end_at(end);
            if (at == stop) continue;
        }
        const u32 id = ids[at++];
        if (entry(id).flags & kUnknown && !skip_unknown) return std::nullopt;
        std::string spare;
        const auto added = addition(id, is_first, skip_special, spare);
        if (!added) continue;
        is_first = false;
        if (added->is_byte)
            byte_run = std::min(byte_run, out.size());
        else if (byte_run != kNoRun)
            close_byte_run(out, std::exchange(byte_run, kNoRun));
        out.append(added->bytes);
    }
    if (byte_run != kNoRun) close_byte_run(out, byte_run);

    string_view text = view(out);
    for (size_t left = options_.strip_count; left && text.starts_with(options_.stripped); --left)
        text.remove_prefix(options_.stripped.size());
    return text;
}

}  // namespace lodestar
