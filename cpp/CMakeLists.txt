# Defines vgc::multiplayer, for FetchContent or add_subdirectory, after find_package(32BLIT).
cmake_minimum_required(VERSION 3.14...3.26)

add_library(vgc_multiplayer INTERFACE)
add_library(vgc::multiplayer ALIAS vgc_multiplayer)
target_include_directories(vgc_multiplayer INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
# The SDK asks for C++17. Asking here too fails, as its console toolchain lists no compile features.

# Every build must round each float operation alike. Left alone, compilers fuse a * b + c into one
# operation for ARM and not for x86, and keep extra bits on 32-bit x86.
if(MSVC)
  set(same_floats /fp:precise)
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    list(APPEND same_floats /clang:-ffp-contract=off)
  endif()
else()
  set(same_floats -ffp-contract=off)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "86|AMD64" AND CMAKE_SIZEOF_VOID_P EQUAL 4 AND NOT EMSCRIPTEN)
    list(APPEND same_floats -msse2 -mfpmath=sse)
  endif()
endif()
target_compile_options(vgc_multiplayer INTERFACE ${same_floats})

# The engine holds the code of Vec2 and the other value types. PUBLIC passes the options on to every
# library that is built on the engine.
function(vgc_configure_engine)
  if(TARGET BlitEngine)
    get_target_property(options vgc_multiplayer INTERFACE_COMPILE_OPTIONS)
    target_compile_options(BlitEngine PUBLIC ${options})
  endif()
endfunction()

if(TARGET BlitEngine)
  vgc_configure_engine()
elseif(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
  cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL vgc_configure_engine)
else()
  message(FATAL_ERROR "Add vgc-multiplayer after find_package(32BLIT).")
endif()
