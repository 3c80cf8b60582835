// Lets Ctrl-C stop a long call.
#pragma once

#include "buffer.hpp"

namespace lodestar {

// Throws if the user has asked to stop. The bindings define it.
void check_interrupt();

// Counts work, in bytes or steps, and checks for an interrupt after each megabyte of it.
class Pulse {
public:
    void add(size_t work) {
        if ((work_ += work) < size_t{1} << 20) [[likely]]
            return;
        work_ = 0;
        check_interrupt();
    }

private:
    size_t work_ = 0;
};

}  // namespace lodestar
