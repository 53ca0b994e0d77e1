# A Zephyr module that offers one model. An application turns it on with CONFIG_KEYWORD_MODEL.
if(NOT CONFIG_KEYWORD_MODEL)
  return()
endif()

find_package(emx REQUIRED)

string(REGEX MATCH "^cortex-m[0-9]+(plus)?" core "${GCC_M_CPU}")
emx_add_model(keyword MODEL ../keyword/model.onnx TARGET ${core} KERNELS ${CONFIG_KEYWORD_MODEL_KERNELS} SELF_TEST)

# Zephyr keeps its compiler flags in a target, where a library does not get them unless it asks.
foreach(library keyword emx-cmsis-nn)
  if(TARGET ${library})
    target_link_libraries(${library} PRIVATE zephyr_interface)
    add_dependencies(${library} zephyr_generated_headers)
  endif()
endforeach()
if(CONFIG_MINIMAL_LIBC)
  # Its math.h lacks these two, which are all that a model needs from there.
  target_compile_definitions(keyword PRIVATE "INFINITY=__builtin_inff()" "NAN=__builtin_nanf(\"\")")
endif()
target_link_libraries(app PRIVATE keyword)
