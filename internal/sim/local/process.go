package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// lock takes the file that the proxy and MiniStack hold open for as long as
// either lives. While it is held, the stored process group cannot be a
// stranger's that reused the number.
func lock(how int) (*os.File, error) {
	f, err := os.OpenFile(file("lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func running() bool {
	f, err := lock(syscall.LOCK_SH)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// Until polls every 50 ms until done says so or the time is up.
func Until(ctx context.Context, limit time.Duration, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// Start runs this program again with args, in a session of its own, and waits
// until the stack answers. That process must call Serve.
func Start(ctx context.Context, args ...string) (*Stack, error) {
	held, err := lock(syscall.LOCK_EX)
	if err != nil {
		return nil, fmt.Errorf("another make local is starting in this checkout: %w", err)
	}
	defer held.Close()
	if err := forget(); err != nil {
		return nil, err
	}
	log, err := os.Create(file("stack.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	server := exec.Command(os.Args[0], args...)
	server.Stdout, server.Stderr, server.ExtraFiles = log, log, []*os.File{held}
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return nil, err
	}
	ctx, exited := context.WithCancel(ctx)
	go func() { _ = server.Wait(); exited() }()
	var s *Stack
	if Until(ctx, 2*time.Minute, func() bool { s, err = Find(); return err == nil && s.Answers() }) != nil {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		return nil, fmt.Errorf("the local stack did not start: see %s", log.Name())
	}
	return s, nil
}

// Answers reports whether MiniStack can be reached through the proxy.
func (s *Stack) Answers() bool {
	reply, err := http.Get(s.Endpoint + "/_ministack/health")
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

// FreeAddress returns a loopback address that nothing listens on. Its port is
// below those that the system hands out, or any outgoing connection could take
// it before the program that it is meant for has started.
func FreeAddress() (address *net.TCPAddr, err error) {
	for range 20 {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 12000 + rand.IntN(20000)}
		var l net.Listener
		if l, err = net.ListenTCP("tcp", address); err == nil {
			return address, l.Close()
		}
	}
	return nil, err
}

// Serve runs MiniStack, and in front of it the handler that proxy returns. When
// either ends, so does every process in the group.
func Serve(ministack string, proxy func(upstream string) http.Handler) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	upstream, err := FreeAddress()
	if err != nil {
		return err
	}
	s := &Stack{Endpoint: "http://" + listener.Addr().String(), Group: os.Getpid()}
	if s.Proxy, err = digest(os.Args[0]); err != nil {
		return err
	}
	server := exec.Command(ministack)
	server.Stdout, server.Stderr, server.ExtraFiles = os.Stdout, os.Stderr, []*os.File{os.NewFile(3, "lock")}
	server.Env = s.Environ(
		fmt.Sprint("GATEWAY_PORT=", upstream.Port), "BIND_HOST=127.0.0.1", "MINISTACK_HOST=127.0.0.1",
		"IOT_MTLS_ENABLED=0", "SFTP_ENABLED=0", // each would listen on every interface
		"DOCKER_HOST=unix://"+file("no-docker"), // or it removes other MiniStacks' containers
		"MINISTACK_WORKER_THREADS=256", "TMPDIR="+file("tmp"),
	)
	if err := errors.Join(os.MkdirAll(file("tmp"), 0o755), s.save()); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- server.Run() }()
	go func() { ended <- http.Serve(listener, proxy("http://"+upstream.String())) }()
	fmt.Fprintln(os.Stderr, "the local stack has stopped:", <-ended)
	return syscall.Kill(-s.Group, syscall.SIGKILL)
}

// Down stops the stack if it is running. It keeps no state worth a clean exit.
func Down(ctx context.Context) error {
	if s, err := Find(); err == nil {
		if err := syscall.Kill(-s.Group, syscall.SIGKILL); err != nil {
			return err
		}
		if err := Until(ctx, 10*time.Second, func() bool { return !running() }); err != nil {
			return fmt.Errorf("process group %d is still running: %w", s.Group, err)
		}
	}
	return forget()
}

func forget() error {
	var err error
	for _, name := range []string{"stack.json", "env", "env.json", "tmp"} {
		err = errors.Join(err, os.RemoveAll(file(name)))
	}
	return err
}
