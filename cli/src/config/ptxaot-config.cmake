# The CMake package of ptxaot. It defines the command ptxaot::ptxaot, the library ptxaot::runtime, and
#
#     ptxaot_add_kernels(<target> <file>... [NAME <name>] [OPTIONS <option>...])
#     ptxaot_run_on_cpu(<target> [OPTIONS <option>...])
#
# To cross-compile, set PTXAOT_TARGET to a triple before find_package.

if(CMAKE_VERSION VERSION_LESS 3.18)
    message(FATAL_ERROR "ptxaot needs CMake 3.18 or later")
endif()
cmake_policy(VERSION 3.18...3.25)

# Sets `result` to the list of flags that `ptxaot config` prints.
function(_ptxaot_config result)
    get_target_property(command ptxaot::ptxaot IMPORTED_LOCATION)
    execute_process(COMMAND "${command}" config ${ARGN} OUTPUT_VARIABLE flags RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "`${command} config` failed: ${status}")
    endif()
    separate_arguments(flags UNIX_COMMAND "${flags}")
    set(${result} "${flags}" PARENT_SCOPE)
endfunction()

function(_ptxaot_import command)
    if(PTXAOT_TARGET)
        set(target_option "--target=${PTXAOT_TARGET}")
    elseif(CMAKE_CROSSCOMPILING)
        message(FATAL_ERROR "To cross-compile, set PTXAOT_TARGET to a triple such as aarch64-unknown-linux-gnu")
    else()
        set(target_option "")
    endif()
    set_property(GLOBAL PROPERTY _ptxaot_target_option "${target_option}")

    add_executable(ptxaot::ptxaot IMPORTED GLOBAL)
    set_target_properties(ptxaot::ptxaot PROPERTIES IMPORTED_LOCATION "${command}")

    _ptxaot_config(include --cflags)
    string(REGEX REPLACE "^-I" "" include "${include}")
    _ptxaot_config(libraries --libs ${target_option})
    list(POP_FRONT libraries runtime)
    add_library(ptxaot::runtime STATIC IMPORTED GLOBAL)
    set_target_properties(ptxaot::runtime PROPERTIES
        IMPORTED_LOCATION "${runtime}"
        INTERFACE_INCLUDE_DIRECTORIES "${include}"
        INTERFACE_LINK_LIBRARIES "${libraries}")

    # Another build of the command has another runtime.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${command}" "${runtime}")
endfunction()

# Compiles `files` into one object of `target`.
function(_ptxaot_add_object target name files options)
    set(step "${target}.${name}.ptxaot")
    if(TARGET "${step}")
        message(FATAL_ERROR "${target} already has kernels named ${name}: choose another NAME")
    endif()
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/ptxaot/${target}")
    set(object "${folder}/${name}.o")
    # A plain NAME.h could hide a header of the project or of the system.
    set(header "${folder}/${name}.ptx.h")
    get_property(target_option GLOBAL PROPERTY _ptxaot_target_option)
    add_custom_command(
        OUTPUT "${object}" "${header}"
        COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
        COMMAND ptxaot::ptxaot -o "${object}" --header "${header}" ${target_option} ${options}
                "--name=${name}" ${files}
        DEPENDS ptxaot::ptxaot ${files}
        COMMENT "Compiling the kernels of ${name}"
        COMMAND_EXPAND_LISTS VERBATIM)

    # A rule belongs to this directory, and the target may belong to another.
    add_custom_target("${step}" DEPENDS "${object}" "${header}")
    add_dependencies("${target}" "${step}")
    string(REGEX MATCHALL "<TARGET_OBJECTS:[^>]+" libraries "${files}")
    list(TRANSFORM libraries REPLACE "^<TARGET_OBJECTS:" "")
    foreach(library IN LISTS libraries)
        add_dependencies("${step}" "${library}")
    endforeach()

    # The language tells CMake how to link a library that has only kernels.
    if(CMAKE_C_COMPILER_LOADED)
        set(language C)
    else()
        set(language CXX)
    endif()
    set_source_files_properties("${object}" TARGET_DIRECTORY "${target}" PROPERTIES
        EXTERNAL_OBJECT TRUE GENERATED TRUE LANGUAGE ${language})
    target_sources("${target}" PRIVATE "${object}")
    target_include_directories("${target}" PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()

# Has nvcc keep PTX for each of the architectures of `target`.
function(_ptxaot_keep_ptx target)
    get_target_property(architectures "${target}" CUDA_ARCHITECTURES)
    if(architectures)
        list(TRANSFORM architectures REPLACE "-real$" "")
        list(TRANSFORM architectures REPLACE "^(native|all|all-major)$" 80)
        list(REMOVE_DUPLICATES architectures)
        set_property(TARGET "${target}" PROPERTY CUDA_ARCHITECTURES "${architectures}")
    endif()
endfunction()

# Sets `result` to the object that nvcc makes of `source`, with the include folders and definitions of `target`.
function(_ptxaot_compile_cuda result target source)
    if(NOT CMAKE_CUDA_COMPILER_LOADED)
        message(FATAL_ERROR "To compile ${source}, the project must enable the language CUDA")
    endif()
    string(MD5 digest "${source}")
    set(library "${target}.${digest}.cuda")
    if(NOT TARGET "${library}")
        add_library("${library}" OBJECT EXCLUDE_FROM_ALL "${source}")
        target_include_directories("${library}" PRIVATE "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
        target_compile_definitions("${library}" PRIVATE "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
        _ptxaot_keep_ptx("${library}")
    endif()
    set(${result} "$<TARGET_OBJECTS:${library}>" PARENT_SCOPE)
endfunction()

function(ptxaot_run_on_cpu target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" OPTIONS)
    _ptxaot_keep_ptx("${target}")
    # The kernels of any other library are compiled by what links it.
    get_target_property(type "${target}" TYPE)
    if(type MATCHES "^(EXECUTABLE|(SHARED|MODULE)_LIBRARY)$")
        get_target_property(command ptxaot::ptxaot IMPORTED_LOCATION)
        list(JOIN arg_OPTIONS " " options)
        set_property(TARGET "${target}" PROPERTY RULE_LAUNCH_LINK "\"${command}\" link ${options} --")
        set_property(TARGET "${target}" APPEND PROPERTY LINK_DEPENDS "${command}")
    endif()
endfunction()

function(ptxaot_add_kernels target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" NAME OPTIONS)
    get_target_property(type "${target}" TYPE)
    if(NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE)_LIBRARY)$")
        message(FATAL_ERROR "${target} must be an executable, or a static, shared or module library")
    endif()
    if(NOT arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "ptxaot_add_kernels needs at least one file")
    endif()

    set(files "")
    foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
        get_filename_component(stem "${file}" NAME_WLE)
        string(MAKE_C_IDENTIFIER "${stem}" name)
        if(NOT file MATCHES "\\$<")
            get_filename_component(file "${file}" ABSOLUTE)
        elseif(NOT DEFINED arg_NAME)
            message(FATAL_ERROR "ptxaot_add_kernels needs a NAME for ${file}")
        endif()
        if(file MATCHES "\\.cu$")
            _ptxaot_compile_cuda(file "${target}" "${file}")
        endif()
        list(APPEND files "${file}")
        if(NOT DEFINED arg_NAME)
            _ptxaot_add_object("${target}" "${name}" "${file}" "${arg_OPTIONS}")
        endif()
    endforeach()
    if(DEFINED arg_NAME)
        _ptxaot_add_object("${target}" "${arg_NAME}" "${files}" "${arg_OPTIONS}")
    endif()

    # target_link_libraries would force its plain or its keyword form on the project.
    set_property(TARGET "${target}" APPEND PROPERTY LINK_LIBRARIES ptxaot::runtime)
    set_property(TARGET "${target}" APPEND PROPERTY INTERFACE_LINK_LIBRARIES ptxaot::runtime)
endfunction()

if(NOT TARGET ptxaot::ptxaot)
    _ptxaot_import([==[@COMMAND@]==])
endif()
