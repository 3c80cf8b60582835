// SentencePiece's table of replacements, applied in the oracle's way.
#pragma once

#include <optional>

#include "char_finder.hpp"
#include "graphemes.hpp"
#include "step.hpp"

namespace lodestar {

// The table is a trie's size in bytes, a double-array trie of keys, and replacements ending in NUL.
class Precompiled final : public Rewriter {
public:
    Precompiled(string_view table, Words grapheme_classes) : graphemes_(grapheme_classes) {
        const size_t count = table.size() < 4 ? 0 : load<u32>(table.data()) / 4;
        if (table.size() < 4 + 4 * count) throw damaged("is cut short");
        for (size_t at = 1; at <= count; ++at) units_.push_back(load<u32>(table.data() + 4 * at));
        replacements_ = table.substr(4 + 4 * count);
        for (char byte = ' '; byte < 0x7F; ++byte) is_plain_[u8(byte)] = stays({&byte, 1});
        is_sound_ = is_sound();
        traits_.emplace([&](u32 code) { return traits_of(code); });
        finder_.emplace([&](u32 code) { return (*traits_)[code] & (kIsKey | kSticky); });
    }

    bool may_fail() const override { return !is_sound_; }

    // Up to a finished cluster that stays: one that is deleted can move the span before it.
    size_t settled(string_view opening) const override {
        const char *const begin = opening.data(), *const end = begin + opening.size();
        const char *at = end - 1, *found = begin;
        while (at > begin && !(at + 1 < end && is_plain_[u8(at[-1])] && is_plain_[u8(at[0])] &&
                               is_plain_[u8(at[1])]))
            --at;
        for (const char* next; (next = graphemes_.cluster_end(at, end)) < end; at = next)
            if (stays({at, next})) found = at;
        return size_t(found - begin);
    }

    void rewrite(TextView piece, Text& out, StepScratch&) const override {
        Editor editor(piece, out);
        const char *done = piece.begin(), *const end = piece.end();
        const auto replace = [&](string_view old) {
            const auto image = lookup(old);
            if (!image) return false;
            editor.keep(done, old.data());
            write(old, *image, editor);
            done = old.data() + old.size();
            return true;
        };
        const char* at = done;  // where a cluster begins
        for (const char* found = at; (found = finder_->find(found, end)) < end;) {
            if (!may_change(at, found)) {
                ++found;
                continue;
            }
            for (at = cluster_before(at, found); at <= found;) {
                const string_view cluster(at, graphemes_.cluster_end(at, end));
                const bool is_single = cluster.size() == utf8::length(*at);
                if ((cluster.size() >= kWholeClusterBelow || !replace(cluster)) && !is_single)
                    for (; at < cluster.data() + cluster.size(); at += utf8::length(*at))
                        replace({at, utf8::length(*at)});
                at = cluster.data() + cluster.size();
            }
            found = at;
        }
        editor.keep(done, end);
    }

private:
    static constexpr size_t kWholeClusterBelow = 6;
    // A cluster changes only if it holds a key, or has two characters and the first begins one.
    static constexpr u8 kIsKey = 1, kBeginsKey = 2, kSticky = 4, kAnything = 7;

    u8 traits_of(u32 code) const {
        if (!is_sound_) return kAnything;
        u8 traits = graphemes_.is_sticky(code) ? kSticky : 0;
        char bytes[4];
        size_t at = offset(units_[0]);
        for (const char byte : string_view(bytes, utf8::put(code, bytes))) {
            const u32 edge = units_[at ^= u8(byte)];
            if (!byte || (edge & 0x800000FF) != u8(byte)) return traits;
            if (edge & 0x100) traits |= kIsKey;
            at ^= offset(edge);
        }
        return traits | kBeginsKey;
    }

    u8 traits(u32 code) const { return code < Plane::kSize ? (*traits_)[code] : kAnything; }

    // Whether the cluster of a character that was found may change. One begins at `known`.
    bool may_change(const char* known, const char* at) const {
        return (traits(utf8::peek(at)) | (at > known ? traits(utf8::before(at)) : 0)) &
                   kBeginsKey ||
               traits(utf8::peek(at)) & kIsKey;
    }

    // The last place up to `at` where a cluster surely begins.
    const char* cluster_before(const char* known, const char* at) const {
        while (at > known && (traits(utf8::peek(at)) | traits(utf8::before(at))) & kSticky)
            at = utf8::start_of(at - 1);
        return at;
    }

    static std::invalid_argument damaged(const std::string& fault) {
        return std::invalid_argument("the normalizer's precompiled_charsmap is damaged: it " +
                                     fault);
    }

    // Output characters take the input's one for one; the last takes what is left over.
    static void write(string_view old, string_view image, Editor& editor) {
        u32 left = u32(utf8::count(old));
        for (size_t at = 0; at < image.size(); at += utf8::length(image[at])) {
            editor.put(image.substr(at, utf8::length(image[at])), left > 0);
            left -= left > 0;
        }
        if (left) editor.absorb(left);
    }

    // A fault in the table is reported only by a text that meets it.
    bool stays(string_view character) const {
        try {
            return !lookup(character);
        } catch (const std::invalid_argument&) {
            return false;
        }
    }

    // True if no look-up can meet a fault. False proves nothing: not every unit can be reached.
    bool is_sound() const {
        for (size_t at = 0; at < units_.size(); ++at) {
            const u32 edge = units_[at];
            if (at && (edge >> 31 || !(edge & 0xFF))) continue;
            const size_t children = at ^ offset(edge);
            if ((children | 0xFF) >= units_.size()) return false;
            if (!(edge & 0x100)) continue;
            const size_t start = units_[children] & 0x7FFFFFFF;
            if (start > replacements_.size()) return false;
            if (utf8::continues(replacements_.c_str()[start])) return false;
        }
        return !units_.empty() && utf8::is_valid(replacements_);
    }

    u32 unit(size_t at) const {
        if (at >= units_.size()) throw damaged("points outside its trie");
        return units_[at];
    }
    static size_t offset(u32 unit) { return size_t{unit >> 10} << (unit & 0x200 ? 8 : 0); }

    // The replacement of the shortest key that begins the text.
    std::optional<string_view> lookup(string_view text) const {
        size_t at = offset(unit(0)), start = kNone;
        for (const char byte : text) {
            if (!byte) break;
            const u32 edge = unit(at ^= u8(byte));
            if ((edge & 0x800000FF) != u8(byte)) break;
            at ^= offset(edge);
            if (!(edge & 0x100)) continue;
            const u32 value = unit(at) & 0x7FFFFFFF;
            if (start == kNone) start = value;
        }
        if (start == kNone) return std::nullopt;
        if (start > replacements_.size()) throw damaged("points outside its replacements");
        const string_view image(replacements_.c_str() + start);
        if (!is_sound_ && !utf8::is_valid(image))
            throw damaged("points into the middle of a character");
        return image;
    }

    Graphemes graphemes_;
    std::vector<u32> units_;
    std::string replacements_;
    std::array<bool, 256> is_plain_{};
    bool is_sound_ = false;
    std::optional<Plane> traits_;
    std::optional<CharFinder> finder_;
};

}  // namespace lodestar
