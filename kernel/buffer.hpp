// Memory for plain values: a growing buffer that skips initialization, and a zeroed table.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace lodestar {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using std::size_t;
using std::string_view;

constexpr u32 kNone = ~u32{0};
constexpr size_t kHugePage = size_t{2} << 20;

template <class T>
T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
    __builtin_prefetch(address);
#endif
}

// Page faults and TLB misses are most of the cost of a large table that is read at random.
inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
    if (bytes < kHugePage) return;
    const auto address = reinterpret_cast<std::uintptr_t>(start);
    madvise(reinterpret_cast<void*>(address & ~std::uintptr_t{4095}), bytes + (address & 4095),
            MADV_HUGEPAGE);
#endif
}

// Always has kSlack elements past its end, which hot loops may read or write without a check.
template <class T>
class Buffer {
public:
    static constexpr size_t kSlack = 64;

    Buffer() = default;
    Buffer(Buffer&& other) noexcept { swap(other); }
    Buffer& operator=(Buffer&& other) noexcept {
        swap(other);
        return *this;
    }
    ~Buffer() { std::free(data_); }

    T* data() const { return data_; }  // Older libc++ makes a span only of what has this.
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    T& operator[](size_t at) const { return data_[at]; }
    T& back() const { return data_[size_ - 1]; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    // The end of the buffer, with space for `count` more. Write there, then call `end_at`.
    T* room(size_t count) {
        if (size_ + count + kSlack > capacity_) [[unlikely]]
            grow(size_ + count + kSlack);
        return data_ + size_;
    }
    void end_at(const T* end) { size_ = size_t(end - data_); }

    void push(T value) {
        *room(1) = value;
        ++size_;
    }
    void append(const T* values, size_t count) {
        if (count) std::memcpy(room(count), values, count * sizeof(T));
        size_ += count;
    }
    void append(std::span<const T> values) { append(values.data(), values.size()); }
    // For values that lie in a Buffer and are usually few: a fixed copy has no branch to guess.
    void append_short(const T* values, size_t count) {
        if (count > 16) return append(values, count);
        std::memcpy(room(count), values, 16 * sizeof(T));
        size_ += count;
    }
    void clear() { size_ = 0; }
    void resize(size_t size) {
        if (size >= size_) room(size - size_);
        size_ = size;
    }
    void assign(size_t size, T value) {
        resize(size);
        std::fill_n(data_, size, value);
    }

    // Hands the memory, cut to size, to a caller who will free() it.
    T* release() {
        room(0);
        void* cut = std::realloc(data_, (size_ + 1) * sizeof(T));
        T* data = cut ? static_cast<T*>(cut) : data_;
        data_ = nullptr;
        size_ = capacity_ = 0;
        return data;
    }

    void swap(Buffer& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

private:
    void grow(size_t needed) {
        const size_t capacity = std::max(needed, capacity_ * 2);
        void* grown = std::realloc(data_, capacity * sizeof(T));
        if (!grown) throw std::bad_alloc();
        data_ = static_cast<T*>(grown);
        capacity_ = capacity;
        if (capacity * sizeof(T) >= 2 * kHugePage) prefer_huge_pages(grown, capacity * sizeof(T));
    }

    T* data_ = nullptr;
    size_t size_ = 0, capacity_ = 0;
};

using Bytes = Buffer<char>;
using Ids = Buffer<u32>;
using Texts = std::span<const string_view>;

inline string_view view(const Bytes& bytes) { return {bytes.begin(), bytes.size()}; }

// A fixed number of zeroed values, aligned to a cache line or, when large, to a huge page.
template <class T>
class Table {
public:
    Table() = default;
    explicit Table(size_t size) : size_(size) {
        const size_t bytes = size * sizeof(T), alignment = bytes >= kHugePage ? kHugePage : 64;
        size_t space = bytes + alignment;
        memory_.reset(std::calloc(space, 1));
        if (!memory_) throw std::bad_alloc();
        void* start = memory_.get();
        data_ = static_cast<T*>(std::align(alignment, bytes, start, space));
        prefer_huge_pages(data_, bytes);
    }

    T& operator[](size_t at) const { return data_[at]; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    size_t size() const { return size_; }

private:
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    std::unique_ptr<void, Free> memory_;
    T* data_ = nullptr;
    size_t size_ = 0;
};

}  // namespace lodestar
