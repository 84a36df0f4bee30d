cmake_minimum_required(VERSION 3.16)
project(jit C)

find_package(graver 0.1 REQUIRED)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE graver::graver)

add_executable(jit-static jit.c)
target_link_libraries(jit-static PRIVATE graver::static)
