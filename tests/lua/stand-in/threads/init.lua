-- A stand-in for Torch7's `threads` package.
return {Threads = require 'threads.threads'}
