#include "json_records.hpp"

#include <charconv>

#include "json_scanner.hpp"

namespace lodestar {
namespace {

// Python has limits on both, which a program may lower.
constexpr size_t kDeepest = 32;
constexpr std::ptrdiff_t kMostDigits = 600;

class RecordScanner : JsonScanner {
public:
    explicit RecordScanner(string_view lines) : JsonScanner(lines, false) {}

    RecordTexts scan(string_view field) {
        const char* const first = at_;
        out_.texts.room(size_t(end_ - at_));
        out_.bounds.push(0);
        for (std::int64_t number = 0; at_ < end_; ++number) {
            const char* const start = at_;
            if (record(field)) {
                if (std::ssize(out_.texts) > out_.bounds.back())
                    out_.bounds.push(std::ssize(out_.texts));
                continue;
            }
            out_.texts.resize(size_t(out_.bounds.back()));
            at_ = std::find(start, end_, '\n');
            follows("\n");
            out_.left.append(std::array<std::int64_t, 4>{number, start - first, at_ - first,
                                                         std::ssize(out_.bounds) - 1});
        }
        return std::move(out_);
    }

private:
    bool record(string_view field) {
        return ends_line() || (*at_ == '{' && text_in(field, 0) && ends_line());
    }

    bool ends_line() { return take('\n') || at_ == end_; }

    // As `value_at` finds it, in an object or a list where just one member could hold it.
    bool text_in(string_view field, size_t depth) {
        const size_t dot = field.find('.');
        const bool is_path = dot != field.npos && dot + 1 < field.size();
        size_t found = 0;
        const auto member = [&](string_view name) {
            if (name == field) return !found++ && string(out_.texts);
            if (!is_path || name != field.substr(0, dot)) return value(depth + 1);
            return !found++ && text_in(field.substr(dot + 1), depth + 1);
        };
        return members(depth, member) && found;
    }

    // Calls `member` before each value, with its key or its index.
    template <class Member>
    bool members(size_t depth, Member member) {
        skip_space();
        if (depth > kDeepest || at_ == end_) return false;
        if (*at_ == '{')
            return list('{', '}', [&] { return passed_string() && take(':') && member(passed_); });
        size_t index = 0;
        return list('[', ']', [&] {
            char digits[20];
            return member({digits, std::to_chars(digits, std::end(digits), index++).ptr});
        });
    }

    bool value(size_t depth) {
        skip_space();
        if (at_ == end_) return false;
        if (*at_ == '"') return passed_string();
        if (*at_ == '{' || *at_ == '[')
            return members(depth, [&](string_view) { return value(depth + 1); });
        return *at_ >= '0' && *at_ <= '9' ? number() : word() || (follows("-") && number());
    }

    bool passed_string() { return string(passed_, spare_); }

    bool word() {
        for (const string_view known : {"null", "true", "false", "NaN", "Infinity", "-Infinity"})
            if (string_view(at_, end_).starts_with(known)) return at_ += known.size(), true;
        return false;
    }

    bool number() {
        if (!(follows("0") || digits()) || (follows(".") && !digits())) return false;
        return !follows("eE") || (follows("+-"), digits());
    }

    bool digits() {
        const char* const start = at_;
        while (at_ < end_ && *at_ >= '0' && *at_ <= '9') ++at_;
        return at_ > start && at_ - start <= kMostDigits;
    }

    RecordTexts out_;
    string_view passed_;
    Bytes spare_;
};

}  // namespace

RecordTexts texts_of_records(string_view lines, string_view field) {
    return RecordScanner(lines).scan(field);
}

}  // namespace lodestar
