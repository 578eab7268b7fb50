cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C)

find_package(prof 1.0 REQUIRED)

add_executable(shared_app app.c)
target_link_libraries(shared_app PRIVATE prof::prof)

add_executable(static_app app.c)
target_link_libraries(static_app PRIVATE prof::static)
