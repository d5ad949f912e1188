"""What the splitter calls: the screen of all columns, the exact scan of one, and the choice of strategy."""
