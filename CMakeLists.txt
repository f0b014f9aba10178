cmake_minimum_required(VERSION 3.16)
project(stint VERSION 0.1.0 LANGUAGES C)

option(STINT_SANITIZE "Build with clang's ASan and UBSan, and add the unit tests and the fuzzer" OFF)

option(STINT_CLIENT "Build only what drives SSH hosts and shows results, in portable C" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE STINT_VERSION="${PROJECT_VERSION}")
add_compile_options(-g -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wvla
                    -Wstrict-prototypes -Wmissing-prototypes -ffile-prefix-map=${CMAKE_SOURCE_DIR}=.)
if(STINT_SANITIZE)
  add_compile_options(-O0 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_options(-O2 -ffunction-sections -fstack-protector-strong)
endif()

# Each file in a folder named assets becomes a string: assets/wait.sh is asset_wait_sh.
# So does each page of the guide.
file(GLOB assets CONFIGURE_DEPENDS src/*/assets/*.* src/*/*/assets/*.* docs/guide/*.md)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS web/src/*)
set(page ${CMAKE_BINARY_DIR}/web/page.js ${CMAKE_BINARY_DIR}/web/page.css
         ${CMAKE_BINARY_DIR}/web/page.hash)
add_custom_command(OUTPUT ${page} DEPENDS ${page_sources} web/package-lock.json web/build.mjs
                   COMMAND ${CMAKE_SOURCE_DIR}/scripts/build-page ${CMAKE_BINARY_DIR}/web)
foreach(asset ${assets} ${page})
  get_filename_component(name ${asset} NAME)
  string(MAKE_C_IDENTIFIER ${name} name)
  set(generated ${CMAKE_BINARY_DIR}/assets/${name}.c)
  add_custom_command(OUTPUT ${generated} DEPENDS ${asset} cmake/embed.cmake
                     COMMAND ${CMAKE_COMMAND} -DINPUT=${asset} -DOUTPUT=${generated} -DNAME=${name}
                             -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake)
  list(APPEND embedded ${generated})
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main.c$")
if(STINT_CLIENT)
  set(readers ${sources})
  list(FILTER readers INCLUDE REGEX "/src/platform/.*/(platform|script|script_header|sbatch_options|options|header).c$")
  foreach(part exec/ node/ platform/ protocol/ plugins/container/ plugins/data/ "client/remote/(login|mirror|serve).c"
          client/cli/internal.c "plugins/environment/(cache|prelude).c" "plugins/metrics/(wandb|mlflow_database).c"
          "jobs/(continuation|lease|slots|task_signals|worker_slot).c"
          "os/(elf|linux|privilege|process_tree|socket|survivors).c")
    list(FILTER sources EXCLUDE REGEX "/src/${part}")
  endforeach()
  list(APPEND sources ${readers})
  add_compile_definitions(STINT_CLIENT)
  add_compile_options("SHELL:-include os/portable/libc.h" -idirafter${CMAKE_SOURCE_DIR}/src/os/portable)
  # The linker drops what only jobs would call.
  add_compile_options(-fdata-sections -Wno-unused-function -Wno-unused-const-variable)
  if(APPLE)
    add_compile_options(-Wno-enum-float-conversion -Wno-implicit-int-float-conversion)
  endif()
else()
  list(FILTER sources EXCLUDE REGEX "/src/os/portable/")
endif()
add_library(core STATIC ${sources} ${embedded})
target_include_directories(core PUBLIC src)
if(NOT STINT_CLIENT)
  target_link_libraries(core PUBLIC sqlite3 z)
endif()
target_link_libraries(core PUBLIC yaml jansson xxhash pcre2-8 utf8proc event m pthread)

add_executable(stint src/client/cli/main.c)
target_link_libraries(stint core)
if(APPLE)
  target_link_options(stint PRIVATE -Wl,-dead_strip)
elseif(NOT STINT_SANITIZE)
  # Fatal warnings reject getpwuid and getaddrinfo, which crash a static binary under LDAP.
  target_link_options(stint PRIVATE -static -s -Wl,--fatal-warnings,--gc-sections)
  # SQLite and libevent name such functions but never call them here; see os/no_lookups.c.
  target_link_options(core INTERFACE -Wl,--wrap=dlopen,--wrap=getaddrinfo,--wrap=getservbyname,--wrap=getprotobynumber
                      -Wl,--undefined=__wrap_dlopen)
endif()

# The simulator replaces each function for which one of its files defines WRAP(name).
if(NOT STINT_SANITIZE AND EXISTS ${CMAKE_SOURCE_DIR}/tests/sim)
  file(GLOB simulator CONFIGURE_DEPENDS tests/sim/*.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${simulator})
  add_executable(simulate EXCLUDE_FROM_ALL ${simulator})
  target_link_libraries(simulate core)
  target_link_options(simulate PRIVATE -static) # It forks much faster.
  foreach(file ${simulator})
    file(READ ${file} text)
    string(REGEX MATCHALL "WRAP\\([^,]+, [a-z0-9_]+," wraps "${text}")
    list(TRANSFORM wraps REPLACE ".*, ([a-z0-9_]+)," "-Wl,--wrap=\\1")
    target_link_options(simulate PRIVATE ${wraps})
  endforeach()
endif()

if(STINT_SANITIZE)
  add_executable(fuzz_parsers tests/fuzz/parsers.c)
  target_link_libraries(fuzz_parsers core -fsanitize=fuzzer)
  enable_testing()
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(test ${unit_tests})
    get_filename_component(name ${test} NAME_WE)
    add_executable(${name} ${test})
    target_link_libraries(${name} core cmocka)
    add_test(${name} ${name})
  endforeach()
endif()

if(EXISTS ${CMAKE_SOURCE_DIR}/bench/draws.c)
  foreach(name draws draw_times many_nodes)
    add_executable(${name} EXCLUDE_FROM_ALL bench/${name}.c)
    target_link_libraries(${name} core)
  endforeach()
  target_link_options(many_nodes PRIVATE
                      -Wl,--wrap=pool_status_of,--wrap=pool_was_taken,--wrap=pool_ends_read,--wrap=pool_ends_publish)
endif()
