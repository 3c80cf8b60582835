#include "json_tables.hpp"

#include <charconv>

#include "json_scanner.hpp"

namespace lodestar {
namespace {

constexpr double kPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10,
                              1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21,
                              1e22, 1e23, 1e24, 1e25, 1e26, 1e27, 1e28, 1e29, 1e30, 1e31, 1e32};

class Lifter : JsonScanner {
public:
    explicit Lifter(string_view json) : JsonScanner(json, true), copied_(at_) {}

    std::optional<JsonTables> lift() {
        const auto top_field = [&](string_view key) {
            return key == "model" ? model() : skip_value();
        };
        if (!object(top_field) || !has_vocab_) return std::nullopt;
        tables_.rest.append(copied_, end_);
        return std::move(tables_);
    }

private:
    bool model() {
        return !std::exchange(has_model_, true) && object([&](string_view key) {
            skip_space();
            if (key == "vocab" && at_ < end_ && *at_ == '[')
                return lift_table(has_vocab_, "[]", &Lifter::pieces);
            if (key == "vocab") return lift_table(has_vocab_, "{}", &Lifter::vocab);
            return key == "merges" ? lift_table(has_merges_, "[]", &Lifter::merges) : skip_value();
        });
    }

    bool lift_table(bool& seen, const char* empty, bool (Lifter::*read)()) {
        tables_.rest.append(copied_, at_).append(empty);
        const bool sound = !std::exchange(seen, true) && (this->*read)();
        copied_ = at_;
        return sound;
    }

    bool vocab() {
        return list('{', '}', [&] {
            if (!string(tables_.tokens) || !take(':')) return false;
            tables_.tokens.push(kSeparator);
            skip_space();
            u32 id = 0;
            const auto [stop, error] = std::from_chars(at_, end_, id);
            if (error != std::errc() || (*at_ == '0' && stop > at_ + 1)) return false;
            at_ = stop;
            tables_.ids.push(id);
            return true;
        });
    }

    bool pieces() {
        return list('[', ']', [&] {
            if (!take('[') || !string(tables_.tokens) || !take(',')) return false;
            tables_.tokens.push(kSeparator);
            tables_.ids.push(u32(tables_.ids.size()));
            return score() && take(']');
        });
    }

    // As formats/tokenizer_json/numbers.py reads it: the digits, scaled once by a power of ten.
    bool score() {
        const bool is_negative = take('-');
        const char* const start = at_;
        u64 digits = 0, power = 0;
        const std::ptrdiff_t whole = gather(digits);
        if (!whole || (*start == '0' && whole > 1)) return false;
        std::ptrdiff_t exponent = 0;
        if (follows(".") && !(exponent = -gather(digits))) return false;
        if (follows("eE")) {
            const bool divides = follows("+-") && at_[-1] == '-';
            if (!gather(power) || power > 99) return false;
            exponent += divides ? -std::ptrdiff_t(power) : std::ptrdiff_t(power);
        }
        const bool is_integer_zero = !digits && at_ == start + 1;  // Python reads -0 as 0.
        if (std::abs(exponent) >= std::ssize(kPowers) || (is_negative && is_integer_zero))
            return false;
        const double scale = kPowers[size_t(std::abs(exponent))];
        const double size = exponent < 0 ? double(digits) / scale : double(digits) * scale;
        tables_.scores.push(is_negative ? -size : size);
        return true;
    }

    // Appends digits to a number, and returns how many; 0 if they may not fit.
    std::ptrdiff_t gather(u64& number) {
        const char* const start = at_;
        for (; at_ < end_ && *at_ >= '0' && *at_ <= '9'; ++at_) {
            if (number >= ~u64{0} / 10) return 0;
            number = 10 * number + u64(*at_ - '0');
        }
        return at_ - start;
    }

    bool merges() {
        bool as_pairs = false;
        return list('[', ']', [&] {
            const bool is_pair = take('[');
            if (tables_.merge_count++ && is_pair != as_pairs) return false;
            as_pairs = is_pair;
            return is_pair ? half() && take(',') && half() && take(']') : merge_line();
        });
    }

    bool half() {
        if (!string(tables_.merges)) return false;
        tables_.merges.push(kSeparator);
        return true;
    }

    bool merge_line() {
        const size_t start = tables_.merges.size();
        if (!half()) return false;
        const string_view line = view(tables_.merges).substr(start);
        const size_t space = line.find(' ');
        if (space == line.npos || line.rfind(' ') != space || line.starts_with("#version"))
            return false;
        tables_.merges[start + space] = kSeparator;
        return true;
    }

    template <class Field>
    bool object(Field field) {
        Bytes key;
        return list('{', '}', [&] {
            key.clear();
            return string(key) && take(':') && field(view(key));
        });
    }

    // Finds only where a value ends. Whether it is JSON is for Python to say.
    bool skip_value() {
        Bytes ignored;
        for (size_t depth = 0; at_ < end_;) {
            const char next = *at_;
            if (next == '"') {
                ignored.clear();
                if (!string(ignored)) return false;
                continue;
            }
            const bool closes = next == ']' || next == '}';
            if (!depth && (closes || next == ',')) return true;
            depth = depth + (next == '[' || next == '{') - closes;
            ++at_;
        }
        return false;
    }

    const char* copied_;
    JsonTables tables_;
    bool has_model_ = false, has_vocab_ = false, has_merges_ = false;
};

}  // namespace

std::optional<Vocabulary> vocabulary_of(string_view tokens, std::span<const u32> ids, u32 max_id) {
    constexpr size_t kBatch = 16;  // whose slots are fetched together
    Vocabulary made(ids.size());
    Vocabulary::Key keys[kBatch];
    for (size_t done = 0; done < ids.size(); done += kBatch) {
        const size_t size = std::min(kBatch, ids.size() - done);
        for (size_t at = 0; at < size; ++at) keys[at] = made.fetch(take_separated(tokens));
        for (size_t at = 0; at < size; ++at) {
            const u32 id = ids[done + at];
            if (id > max_id || id >> Vocabulary::kIdBits || made.has(id)) return std::nullopt;
            made.add_key(keys[at], id);
        }
    }
    return made.size() == ids.size() ? std::optional(std::move(made)) : std::nullopt;
}

std::optional<JsonTables> lift_tables(string_view json) { return Lifter(json).lift(); }

}  // namespace lodestar
