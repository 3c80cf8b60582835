// Small things that every trainer uses: blocks of memory, a flat map, threads and interruption.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <new>
#include <utility>
#include <vector>

#include "buffer.hpp"
#include "parallel.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace lodestar::train {

// Called often from long loops, on the calling thread only. It throws to stop the work.
using Pulse = std::function<void()>;

// Hands freed memory back to the system, so that it does not count towards the next peak.
inline void release_memory() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

// An array that costs only the pages written to, and that grows and shrinks without a second copy.
template <class T>
class Block {
public:
    Block() = default;
    Block(Block&& other) noexcept { *this = std::move(other); }
    Block& operator=(Block&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
        return *this;
    }
    ~Block() { std::free(data_); }

    // Sets the size and the capacity. New elements are not initialised.
    void resize(size_t size) {
        reallocate(size);
        size_ = size;
    }

    // Appends `count` uninitialised elements and gives the index of the first.
    size_t extend(size_t count) {
        if (size_ + count > capacity_) reallocate(std::max(size_ + count, capacity_ * 2));
        return std::exchange(size_, size_ + count);
    }

    void clear() { size_ = 0; }
    size_t size() const { return size_; }
    T* data() const { return data_; }
    T& operator[](size_t at) const { return data_[at]; }

private:
    void reallocate(size_t capacity) {
        void* moved = std::realloc(data_, std::max<size_t>(capacity, 1) * sizeof(T));
        if (!moved) throw std::bad_alloc();
        data_ = static_cast<T*>(moved);
        capacity_ = capacity;
        if (capacity * sizeof(T) >= 2 * kHugePage) prefer_huge_pages(moved, capacity * sizeof(T));
    }

    T* data_ = nullptr;
    size_t size_ = 0, capacity_ = 0;
};

inline u64 pair_key(u32 left, u32 right) { return u64{left} << 32 | right; }
inline u32 left_of(u64 pair) { return static_cast<u32>(pair >> 32); }
inline u32 right_of(u64 pair) { return static_cast<u32>(pair); }

// An open-addressed map from a pair of 32-bit numbers, not both kNone, to a small value.
template <class Value>
class PairMap {
public:
    PairMap() : slots_(16) {}

    Value* find(u64 key) {
        Slot& slot = probe(key);
        return slot.key == key ? &slot.value : nullptr;
    }

    // The value, which starts as Value{}.
    Value& operator[](u64 key) {
        Slot* slot = &probe(key);
        if (slot->key != key) {
            if (++size_ * 2 > slots_.size()) {
                grow();
                slot = &probe(key);
            }
            slot->key = key;
        }
        return slot->value;
    }

    template <class Visit>
    void each(Visit visit) {
        for (Slot& slot : slots_)
            if (slot.key != kEmpty) visit(slot.key, slot.value);
    }

    void expect(u64 key) const { prefetch(&slots_[home(key)]); }
    size_t size() const { return size_; }

private:
    static constexpr u64 kEmpty = ~u64{0};
    struct Slot {
        u64 key = kEmpty;
        Value value{};
    };

    size_t home(u64 key) const { return (key ^ key >> 29) * 0x9E3779B97F4A7C15 >> shift_; }

    Slot& probe(u64 key) {
        size_t at = home(key);
        while (slots_[at].key != key && slots_[at].key != kEmpty)
            at = (at + 1) & (slots_.size() - 1);
        return slots_[at];
    }

    void grow() {
        auto old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
        --shift_;
        for (Slot& slot : old)
            if (slot.key != kEmpty) probe(slot.key) = std::move(slot);
    }

    std::vector<Slot> slots_;
    size_t size_ = 0;
    int shift_ = 60;
};

// Calls work(task, worker) for every task, on up to `threads` workers; worker 0 is the caller.
template <class Work>
void in_parallel(size_t tasks, size_t threads, const Pulse& pulse, Work work) {
    run_jobs(tasks, std::max<size_t>(threads, 1), [&](size_t worker, size_t task) {
        work(task, worker);
        if (worker == 0) pulse();
    });
}

}  // namespace lodestar::train
