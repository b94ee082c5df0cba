cmake_minimum_required(VERSION 3.25)
project(greeting C)

add_library(numbers STATIC numbers.c)

add_library(Greeting SHARED greeting.c)
set_target_properties(Greeting PROPERTIES FRAMEWORK TRUE VERSION 1.2.3 SOVERSION 1)
target_link_libraries(Greeting PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,numbers>")

add_executable(app main.c)
set_target_properties(app PROPERTIES ENABLE_EXPORTS TRUE INSTALL_RPATH @executable_path/../lib)
target_link_libraries(app PRIVATE numbers Greeting)

add_library(plugin MODULE plugin.c)
target_link_libraries(plugin PRIVATE app)

install(TARGETS app Greeting FRAMEWORK DESTINATION lib)
