cmake_minimum_required(VERSION 3.20)
# In a west workspace, the manifest would name the module instead.
list(APPEND ZEPHYR_EXTRA_MODULES "${CMAKE_CURRENT_SOURCE_DIR}/..")
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(keyword_app)

target_sources(app PRIVATE src/main.c ../../keyword/firmware/clips.c)
target_include_directories(app PRIVATE ../../keyword/firmware)
