#include "piece_lists.hpp"

#include <charconv>

#include "byte_alphabet.hpp"
#include "json_scanner.hpp"
#include "json_tables.hpp"

namespace lodestar {
namespace {

constexpr u8 kNoDigit = 64;
constexpr std::array<u8, 256> kBase64 = [] {
    constexpr string_view kDigits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<u8, 256> values{};
    values.fill(kNoDigit);
    for (u8 value = 0; value < kNoDigit; ++value) values[u8(kDigits[value])] = value;
    return values;
}();

// Appends the token that this base64 holds. False if it is not base64.
bool add_spelt(string_view base64, Bytes& tokens) {
    if (base64.size() % 4) return false;
    base64.remove_suffix(base64.ends_with("==") ? 2 : base64.ends_with('='));
    char* end = tokens.room(2 * base64.size());
    u32 bits = 0, held = 0;
    for (const char digit : base64) {
        if (kBase64[u8(digit)] == kNoDigit) return false;
        bits = bits << 6 | kBase64[u8(digit)];
        if ((held += 6) < 8) continue;
        held -= 8;
        end = utf8::put(byte_alphabet::kCharacter[u8(bits >> held)], end);
    }
    tokens.end_at(end);
    tokens.push(kSeparator);
    return true;
}

bool skip(string_view& text, char mark) {
    const bool found = text.starts_with(mark);
    text.remove_prefix(found);
    return found;
}

class TekkenScanner : JsonScanner {
public:
    explicit TekkenScanner(string_view json) : JsonScanner(json, true), json_(json) {}

    std::optional<RankedTokens> entries(size_t most) {
        const size_t key = json_.find("\"vocab\"");
        if (key == json_.npos) return std::nullopt;
        at_ += key;
        if (!field("vocab")) return std::nullopt;
        found_.start = size_t(at_ - json_.data());
        if (!list('[', ']', [&] { return found_.ranks.size() < most && entry(); }))
            return std::nullopt;
        found_.end = size_t(at_ - json_.data());
        return std::move(found_);
    }

private:
    bool entry() {
        string_view text;
        return take('{') && field("rank") && next_rank() && take(',') && field("token_bytes") &&
               string(text, spare_) && add_spelt(text, found_.tokens) && take(',') &&
               field("token_str") && (word("null") || string(text, spare_)) && take('}');
    }

    bool field(string_view name) {
        string_view key;
        return string(key, spare_) && key == name && take(':');
    }

    bool next_rank() {
        char digits[20];
        found_.ranks.push_back(u32(found_.ranks.size()));
        return word({digits, std::to_chars(digits, std::end(digits), found_.ranks.back()).ptr});
    }

    bool word(string_view expected) {
        skip_space();
        const bool found = string_view(at_, end_).starts_with(expected);
        if (found) at_ += expected.size();
        return found;
    }

    string_view json_;
    RankedTokens found_;
    Bytes spare_;
};

// Removes a message's field 1, of under 2**14 bytes, if that comes first, and returns it.
std::optional<string_view> take_first_field(string_view& message) {
    if (message.size() < 3 || message[0] != '\x0A') return std::nullopt;
    const size_t low = u8(message[1]), high = low < 0x80 ? 0 : u8(message[2]);
    const size_t start = low < 0x80 ? 2 : 3, size = (low & 0x7F) | high << 7;
    if (high >= 0x80 || start + size > message.size()) return std::nullopt;
    const string_view field = message.substr(start, size);
    message.remove_prefix(start + size);
    return field;
}

bool add_piece(string_view fields, TypedPieces& pieces) {
    constexpr char kScoreTag = 0x15, kKindTag = 0x18, kNormal = 1, kLastKind = 6;
    const std::optional<string_view> text = take_first_field(fields);
    if (!text || text->empty() || !utf8::is_valid(*text)) return false;
    float score = 0;
    if (fields.size() > sizeof score && skip(fields, kScoreTag)) {
        score = load<float>(fields.data());
        fields.remove_prefix(sizeof score);
    }
    const bool has_kind = fields.size() == 2 && fields[0] == kKindTag;
    if (has_kind ? fields[1] < kNormal || fields[1] > kLastKind : !fields.empty()) return false;
    pieces.texts.append(*text);
    pieces.texts.push(kSeparator);
    pieces.scores.push_back(score);
    pieces.kinds.push(has_kind ? fields[1] : kNormal);
    return true;
}

}  // namespace

std::optional<RankedTokens> rank_lines(string_view file, size_t most) {
    constexpr size_t kMostDigits = 9;
    RankedTokens found;
    while (!file.empty()) {
        const size_t space = file.find(' ');
        if (!space || space == file.npos || found.ranks.size() == most ||
            !add_spelt(file.substr(0, space), found.tokens))
            return std::nullopt;
        const string_view digits = file.substr(space + 1, kMostDigits);
        const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(),
                                                   found.ranks.emplace_back());
        file.remove_prefix(size_t(stop - file.data()));
        skip(file, '\r');
        if (error != std::errc() || !(file.empty() || skip(file, '\n'))) return std::nullopt;
    }
    return found;
}

std::optional<RankedTokens> tekken_entries(string_view json, size_t most) {
    return TekkenScanner(json).entries(most);
}

TypedPieces leading_pieces(string_view proto) {
    TypedPieces pieces;
    string_view left = proto;
    while (const std::optional<string_view> fields = take_first_field(left)) {
        if (!add_piece(*fields, pieces)) break;
        pieces.end = proto.size() - left.size();
    }
    return pieces;
}

std::optional<Bytes> counted_texts(string_view array) {
    Bytes texts;
    while (array.size() >= sizeof(u64)) {
        const u64 size = load<u64>(array.data());
        const string_view text = array.substr(sizeof size, size);
        if (!size || text.size() != size || !utf8::is_valid(text)) return std::nullopt;
        texts.append(text);
        texts.push(kSeparator);
        array.remove_prefix(sizeof size + size);
    }
    return array.empty() ? std::optional(std::move(texts)) : std::nullopt;
}

}  // namespace lodestar
