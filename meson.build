project(
  'sideband',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: [
    'buildtype=release',
    'cpp_std=c++20',
    'default_library=static',
    'pkgconfig.relocatable=true',
    'unity_size=24',
    'warning_level=2',
  ],
)

compiler = meson.get_compiler('cpp')
add_project_arguments(
  compiler.get_supported_arguments(
    '-Wconversion',
    '-Wshadow=local',
    '-Wno-sign-conversion',
    # Designated initialisers leave members at their defaults on purpose.
    '-Wno-missing-field-initializers',
    # GCC 12 says this of any coroutine frame in a unity build that holds a lambda.
    '-Wno-subobject-linkage',
  ),
  language: 'cpp',
)

if get_option('optimization') != '0'
  # The library is position-independent, and GCC would otherwise inline none of its functions.
  add_project_arguments('-fno-semantic-interposition', language: 'cpp')

  # GCC 12 says so of each local intrusive list, though its destructor unlinks the items.
  add_project_arguments(compiler.get_supported_arguments('-Wno-dangling-pointer'), language: 'cpp')
endif

# At this level GCC 12 says so, wrongly, of code in fmt 9's headers.
if get_option('optimization') == '3'
  add_project_arguments(compiler.get_supported_arguments('-Wno-stringop-overflow'), language: 'cpp')
endif

fmt_dep = dependency('fmt', version: '>=9', include_type: 'system')
liburing_dep = dependency('liburing', version: '>=2.3', include_type: 'system')
sodium_dep = dependency('libsodium', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system')
xxhash_dep = dependency('libxxhash', version: '>=0.8', include_type: 'system')
hwloc_dep = dependency('hwloc', version: '>=2', required: get_option('hwloc'), include_type: 'system')
pmix_dep = dependency('pmix', version: '>=4.1', required: get_option('pmix'), include_type: 'system')

# The C library has iconv, but GNU libiconv's header hides that if it lies beside a dependency's.
needs_libiconv = compiler.has_header_symbol('iconv.h', 'libiconv_open', dependencies: [fmt_dep, liburing_dep, sodium_dep])
iconv_dep = needs_libiconv ? compiler.find_library('iconv') : []

# Loading libstdc++ takes a fifth of the time of a whole short job, so an optimised command carries
# its own. libfmt would load it all the same, so our own code then uses fmt's headers alone.
lean_compile_args = []
lean_link_args = []
if (get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
    and compiler.links('int main() { throw 0; }', args: '-static-libstdc++', name: 'static libstdc++'))
  lean_compile_args = ['-DFMT_HEADER_ONLY']
  lean_link_args = ['-static-libstdc++', '-static-libgcc', '-Wl,--gc-sections']
endif

subdir('lib')
has_command = get_option('tools') or (not meson.is_subproject() and (get_option('tests') or get_option('bench')))
if has_command
  subdir('tools')
endif

# A parent project wants the library and the command, and nothing else of ours.
if meson.is_subproject()
  subdir_done()
endif

subdir('packaging')
if get_option('examples') or get_option('tests')
  subdir('examples')
endif
if get_option('tests')
  subdir('tests')
endif
if get_option('bench')
  subdir('bench')
endif
