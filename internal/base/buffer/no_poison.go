//go:build !poison && !race

package buffer

func poison([]byte)      {}
func checkPoison([]byte) {}
