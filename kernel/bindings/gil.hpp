// Taking the GIL in a way that is safe while the interpreter exits.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace lodestar::python {

// Runs a call of Python's C API that may wait for the GIL. Before 3.14, an interpreter that is
// exiting ends such a thread by unwinding its stack, and unwinding through a destructor aborts the
// process. The thread sleeps here instead, as it does from 3.14 on.
template <class Call>
auto unless_exiting(Call call) {
    try {
        return call();
    } catch (...) {
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

// Holds the GIL while it lives.
class Locked {
public:
    Locked() : state_(unless_exiting(PyGILState_Ensure)) {}
    ~Locked() { PyGILState_Release(state_); }
    Locked(const Locked&) = delete;

private:
    PyGILState_STATE state_;
};

// Below this many characters, giving up the GIL and waiting for it again costs more than the work.
constexpr size_t kWorthUnlocking = 2048;

// Gives up the GIL while it lives.
class Released {
public:
    Released() : Released(true) {}
    explicit Released(bool worthwhile) : state_(worthwhile ? PyEval_SaveThread() : nullptr) {}
    ~Released() {
        if (state_) unless_exiting([&] { PyEval_RestoreThread(state_); });
    }
    Released(const Released&) = delete;

private:
    PyThreadState* state_;
};

}  // namespace lodestar::python
