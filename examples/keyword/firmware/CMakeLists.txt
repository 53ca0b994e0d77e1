cmake_minimum_required(VERSION 3.21)
project(keyword_firmware C)

set(KEYWORD_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../../../build/keyword" CACHE PATH "What `emx compile -o` wrote")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_executable(firmware main.c board.c clips.c)
set(linker_script "${CMAKE_CURRENT_SOURCE_DIR}/firmware.ld")
set_target_properties(firmware PROPERTIES C_STANDARD 11 SUFFIX .elf LINK_DEPENDS "${linker_script}")
target_compile_options(firmware PRIVATE -Wall -Wextra -Werror)
target_link_options(firmware PRIVATE -nostartfiles "-T${linker_script}" LINKER:--print-memory-usage)

# These two lines are all that a project needs to use a model.
add_subdirectory("${KEYWORD_DIR}" keyword)
target_link_libraries(firmware PRIVATE keyword)

add_custom_target(run
  COMMAND qemu-system-arm -M mps2-an386 -display none -monitor none -serial stdio -semihosting
          -kernel $<TARGET_FILE:firmware>
  DEPENDS firmware USES_TERMINAL VERBATIM)
