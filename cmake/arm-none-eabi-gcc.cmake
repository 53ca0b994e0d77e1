# Toolchain file for Arm's GCC:
#   cmake -B build --toolchain "$(emx cmake-dir)/arm-none-eabi-gcc.cmake" -DEMX_TARGET=cortex-m4
include("${CMAKE_CURRENT_LIST_DIR}/core.cmake")

set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_ASM_COMPILER arm-none-eabi-gcc)
set(CMAKE_EXE_LINKER_FLAGS_INIT "--specs=nano.specs --specs=nosys.specs -Wl,--gc-sections")
