cmake_minimum_required(VERSION 3.18...3.30)
project(lodestar LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(LODESTAR_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
if(LODESTAR_SANITIZE)
  add_compile_options(-fsanitize=${LODESTAR_SANITIZE} -fno-sanitize-recover=all
                      -O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${LODESTAR_SANITIZE})
endif()

# An extension module of lodestar.native, from every source in the given folders.
function(add_kernel_module name)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  nanobind_add_module(${name} NOMINSIZE NB_DOMAIN lodestar ${sources})
  target_include_directories(${name} PRIVATE kernel)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  if(MSVC)
    target_compile_options(${name} PRIVATE /utf-8 /permissive- /fp:precise)
  else()
    # Fused multiply-adds would make scores, and so results, depend on the processor.
    target_compile_options(${name} PRIVATE -Wall -Wextra -ffp-contract=off)
    # Python.h sets macros that the standard headers read, so it must come before them all.
    list(FILTER sources INCLUDE REGEX "/bindings/[^/]+$")
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-include;Python.h")
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION lodestar/native)
endfunction()

add_kernel_module(_kernel kernel kernel/bindings)
add_kernel_module(_train kernel/train kernel/train/bindings)
