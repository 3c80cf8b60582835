// The extension module lodestar.native._kernel. lodestar/native/_kernel.pyi describes it.
#include <chrono>

#include "interrupt.hpp"
#include "parallel.hpp"
#include "python.hpp"
#include "simd/simd.hpp"

namespace lodestar {
namespace {

using Clock = std::chrono::steady_clock;

thread_local Clock::time_point last_look;

}  // namespace

// Only a thread that came from Python looks for signals; it tells the threads that it started.
// Taking the GIL can mean a wait of some milliseconds, so it is done ten times a second at most.
void check_interrupt() {
    if (jobs_interrupted && *jobs_interrupted) throw std::runtime_error("interrupted");
    if (!PyGILState_GetThisThreadState()) return;
    if (Clock::now() - last_look < std::chrono::milliseconds(100)) return;
    const python::Locked locked;
    last_look = Clock::now();
    if (!PyErr_CheckSignals()) return;
    if (jobs_interrupted) *jobs_interrupted = true;
    throw nb::python_error();
}

}  // namespace lodestar

NB_MODULE(_kernel, module) {
    nb::set_leak_warnings(false);
    module.def("limit_instructions", [](int most) {
        using namespace lodestar;
        return int(instructions_in_use = std::min(Instructions(most), best_instructions()));
    });
    lodestar::python::bind_steps(module);
    lodestar::python::bind_models(module);
    lodestar::python::bind_tables(module);
    lodestar::python::bind_encoder(module);
    lodestar::python::bind_finisher(module);
    lodestar::python::bind_decoder(module);
}
