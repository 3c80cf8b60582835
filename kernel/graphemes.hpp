// Extended grapheme clusters, by the rules of UAX #29.
#pragma once

#include "code_map.hpp"

namespace lodestar {

class Graphemes {
public:
    explicit Graphemes(Words classes) : classes_(CodeMap<u8>::of_steps(classes)) {}

    // The end of the cluster that begins at `at`, which is before `end`.
    const char* cluster_end(const char* at, const char* end) const {
        u8 left = classes_[utf8::next(at)];
        Context context = after(Context::None, left);
        while (at < end) {
            const char* next = at;
            const u8 right = classes_[utf8::next(next)];
            if (!joins(left, right, context)) break;
            context = after(context, right);
            left = right;
            at = next;
        }
        return at;
    }

    // Of any two neighbours in a cluster, at least one is sticky.
    bool is_sticky(u32 code) const {
        constexpr u32 kApart = 1 << Other | 1 << Lf | 1 << Control | 1 << Lv | 1 << Lvt |
                               1 << Pictographic | 1 << Consonant;
        return !(kApart >> classes_[code] & 1);
    }

private:
    // In the order of lodestar.unicode's table.
    enum : u8 {
        Other,
        Cr,
        Lf,
        Control,
        Extend,
        Zwj,
        Regional,
        Prepend,
        SpacingMark,
        L,
        V,
        T,
        Lv,
        Lvt,
        Pictographic,
        Consonant,
        Linker,
        ConjunctExtend
    };
    // What the cluster so far ends with, for the rules that look further back than one character.
    enum class Context { None, Emoji, EmojiJoiner, Consonant, Linked, HalfFlag };

    static bool extends(u8 kind) {
        return kind == Extend || kind == Linker || kind == ConjunctExtend;
    }
    static bool is_control(u8 kind) { return kind == Cr || kind == Lf || kind == Control; }

    static Context after(Context context, u8 kind) {
        if (kind == Pictographic) return Context::Emoji;
        if (kind == Consonant) return Context::Consonant;
        if (kind == Regional)
            return context == Context::HalfFlag ? Context::None : Context::HalfFlag;
        if (context == Context::Emoji && kind == Zwj) return Context::EmojiJoiner;
        if (context == Context::Emoji && extends(kind)) return context;
        if (context == Context::Consonant || context == Context::Linked) {
            if (kind == Linker) return Context::Linked;
            if (kind == ConjunctExtend || kind == Zwj) return context;
        }
        return Context::None;
    }

    static bool joins(u8 left, u8 right, Context context) {
        if ((left | right) == Other) return false;
        if (is_control(left) || is_control(right)) return left == Cr && right == Lf;
        if (extends(right) || right == Zwj || right == SpacingMark || left == Prepend) return true;
        if (left == L && (right == L || right == V || right == Lv || right == Lvt)) return true;
        if ((left == Lv || left == V) && (right == V || right == T)) return true;
        if ((left == Lvt || left == T) && right == T) return true;
        return (context == Context::Linked && right == Consonant) ||
               (context == Context::EmojiJoiner && right == Pictographic) ||
               (context == Context::HalfFlag && right == Regional);
    }

    CodeMap<u8> classes_;
};

}  // namespace lodestar
