package payment

// Budgeted returns what a token's spend budget gives to the asset: the least,
// if it names the asset in several spellings, and nothing if in none.
func (a Asset) Budgeted(spend map[string]string) Amount {
	least, named := MaxAmount, false
	for name, text := range spend {
		if asset, err := ParseAsset(name); err == nil && asset == a {
			amount, _ := ParseAmount(text) // a malformed one is zero
			least, named = min(least, amount), true
		}
	}
	if !named {
		return 0
	}
	return least
}
