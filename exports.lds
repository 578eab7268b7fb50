{
  global: prof_*; InitializeInjection*;
  local: *;
};
