library_sources += files(
  'daemon.cpp',
  'head.cpp',
  'job.cpp',
  'job_ledger.cpp',
  'job_spec.cpp',
  'job_state.cpp',
  'local_job.cpp',
  'membership.cpp',
  'placement.cpp',
  'session.cpp',
  'supervised_job.cpp',
)
