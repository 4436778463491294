pmi_sources = files(
  'coordinator.cpp',
  'head_client.cpp',
  'pmi1_server.cpp',
  'pmi1_wire.cpp',
  'pmix_gate.cpp',
  'service.cpp',
  'variables.cpp',
)
pmi_args = lean_compile_args
pmi_deps = [fmt_dep, sodium_dep]
if pmix_dep.found()
  pmi_sources += files(
    'openpmix/inbox.cpp',
    'openpmix/library.cpp',
    'openpmix/registration.cpp',
    'openpmix/server.cpp',
    'openpmix/upcalls.cpp',
  )
  # Only its headers: it is loaded when a rank first calls.
  pmi_deps += pmix_dep.partial_dependency(compile_args: true, includes: true)
  pmi_args += '-DSIDEBAND_PMIX_DIRECTORY="@0@"'.format(pmix_dep.get_variable('libdir'))
else
  pmi_sources += files('pmix_absent.cpp')
endif

# Built apart, or sideband.pc would require OpenPMIx.
pmi_library = static_library(
  'pmi',
  pmi_sources,
  include_directories: public_headers,
  cpp_args: pmi_args,
  dependencies: pmi_deps,
  override_options: as_one_object,
)
