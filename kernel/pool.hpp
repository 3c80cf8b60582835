// Objects that outlive a call, so that their caches stay warm; each is lent to one thread at a
// time. There is no lock, which a fork could inherit.
#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace lodestar {

template <class T>
class Pool {
public:
    struct GiveBack {
        Pool* pool;
        void operator()(T* item) const {
            item->rest();
            for (auto& slot : pool->slots_)
                if (T* empty = nullptr; slot.compare_exchange_strong(empty, item)) return;
            delete item;
        }
    };
    using Lease = std::unique_ptr<T, GiveBack>;

    ~Pool() {
        for (auto& slot : slots_) delete slot.load();
    }

    Lease lend() {
        for (auto& slot : slots_)
            if (slot.load(std::memory_order_relaxed))
                if (T* item = slot.exchange(nullptr)) return {item, {this}};
        return {new T, {this}};
    }

private:
    std::array<std::atomic<T*>, 64> slots_{};
};

}  // namespace lodestar
