cmake_minimum_required(VERSION 3.20)
project(widget CXX)

add_library(widget src/widget.cpp)
target_include_directories(widget PUBLIC include)

add_executable(measure src/measure.cpp)
target_link_libraries(measure widget)

enable_testing()
add_test(NAME area COMMAND measure)
set_tests_properties(area PROPERTIES PASS_REGULAR_EXPRESSION "^42")
