# cmake -B build -D32BLIT_DIR=PATH/TO/32blit-sdk && cmake --build build
cmake_minimum_required(VERSION 3.14...3.26)
project(vgc_examples LANGUAGES C CXX ASM)

find_package(32BLIT CONFIG REQUIRED PATHS $ENV{PATH_32BLIT_SDK})
add_subdirectory(.. vgc)

foreach(game trails sumo)
  blit_executable(${game} ${game}.cpp)
  blit_metadata(${game} ${game}.yml)
  target_link_libraries(${game} vgc::multiplayer)
endforeach()
