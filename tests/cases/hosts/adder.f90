! Launches `add` three times on the first platform's first device, and prints the first element.
program adder
  use iso_c_binding
  implicit none

  interface
    integer(c_int) function get_platforms(room, platform, count) bind(c, name="clGetPlatformIDs")
      import
      integer(c_int), value :: room
      type(c_ptr) :: platform
      integer(c_int) :: count
    end function
    integer(c_int) function get_devices(platform, kinds, room, device, count) bind(c, name="clGetDeviceIDs")
      import
      type(c_ptr), value :: platform, count
      integer(c_long), value :: kinds
      integer(c_int), value :: room
      type(c_ptr) :: device
    end function
    type(c_ptr) function new_context(list, count, device, notify, data, error) bind(c, name="clCreateContext")
      import
      type(c_ptr), value :: list, notify, data
      integer(c_int), value :: count
      type(c_ptr) :: device
      integer(c_int) :: error
    end function
    type(c_ptr) function new_queue(context, device, flags, error) bind(c, name="clCreateCommandQueue")
      import
      type(c_ptr), value :: context, device
      integer(c_long), value :: flags
      integer(c_int) :: error
    end function
    type(c_ptr) function new_program(context, count, text, lengths, error) &
        bind(c, name="clCreateProgramWithSource")
      import
      type(c_ptr), value :: context, lengths
      integer(c_int), value :: count
      type(c_ptr) :: text
      integer(c_int) :: error
    end function
    integer(c_int) function build(built, count, devices, options, notify, data) bind(c, name="clBuildProgram")
      import
      type(c_ptr), value :: built, devices, options, notify, data
      integer(c_int), value :: count
    end function
    type(c_ptr) function new_kernel(built, name, error) bind(c, name="clCreateKernel")
      import
      type(c_ptr), value :: built
      character(c_char) :: name(*)
      integer(c_int) :: error
    end function
    type(c_ptr) function new_buffer(context, flags, bytes, values, error) bind(c, name="clCreateBuffer")
      import
      type(c_ptr), value :: context
      integer(c_long), value :: flags, bytes
      integer(c_int) :: values(*), error
    end function
    integer(c_int) function set_argument(kernel, place, bytes, buffer) bind(c, name="clSetKernelArg")
      import
      type(c_ptr), value :: kernel
      integer(c_int), value :: place
      integer(c_long), value :: bytes
      type(c_ptr) :: buffer
    end function
    integer(c_int) function launch(queue, kernel, dimensions, offset, items, group, waits, list, event) &
        bind(c, name="clEnqueueNDRangeKernel")
      import
      type(c_ptr), value :: queue, kernel, offset, list, event
      integer(c_int), value :: dimensions, waits
      integer(c_long) :: items, group
    end function
    integer(c_int) function read_back(queue, buffer, blocking, offset, bytes, values, waits, list, event) &
        bind(c, name="clEnqueueReadBuffer")
      import
      type(c_ptr), value :: queue, buffer, list, event
      integer(c_int), value :: blocking, waits
      integer(c_long), value :: offset, bytes
      integer(c_int) :: values(*)
    end function
  end interface

  integer(c_long), parameter :: all_devices = 4294967295_c_long, copy_host_pointer = 32
  type(c_ptr), parameter :: none = c_null_ptr
  character(len=80, kind=c_char), target :: source = &
    "kernel void add(global int *a) { a[get_global_id(0)] += 1; }" // c_null_char
  type(c_ptr) :: platform, device, context, queue, built, kernel, buffer
  integer(c_int) :: error, platforms, values(64) = 0, i

  error = get_platforms(1, platform, platforms)
  error = get_devices(platform, all_devices, 1, device, none)
  context = new_context(none, 1, device, none, none, error)
  queue = new_queue(context, device, 0_c_long, error)
  built = new_program(context, 1, c_loc(source), none, error)
  error = build(built, 0, none, none, none, none)
  kernel = new_kernel(built, "add" // c_null_char, error)
  buffer = new_buffer(context, copy_host_pointer, 256_c_long, values, error)
  error = set_argument(kernel, 0, 8_c_long, buffer)
  do i = 1, 3
    error = launch(queue, kernel, 1, none, 64_c_long, 8_c_long, 0, none, none)
  end do
  error = read_back(queue, buffer, 1, 0_c_long, 256_c_long, values, 0, none, none)
  print '(i0, " platforms, ", i0)', platforms, values(1)
end program
